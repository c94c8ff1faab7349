#include "patch/line_diff.h"

#include "test_support.h"

namespace jaxstack {
namespace {

// The new text, if every hunk fits where its header says.
std::string with_hunks(const Strings& before, const std::vector<Hunk>& hunks) {
  std::string after;
  std::size_t next = 0;
  for (const Hunk& hunk : hunks) {
    for (const std::size_t first = std::stoul(hunk.header().substr(4)); next + 1 < first;)
      after += before.at(next++);
    const Strings lines = split(hunk.text(), "\n");
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const char sign = lines[i][0];
      if (sign == '\\') continue;
      const bool is_unended = i + 1 < lines.size() && lines[i + 1][0] == '\\';
      const std::string line = lines[i].substr(1) + (is_unended ? "" : "\n");
      if (sign != '+' && before.at(next++) != line) return "no fit: " + hunk.header();
      if (sign != '-') after += line;
    }
  }
  while (next < before.size()) after += before[next++];
  return after;
}

std::size_t edits_in(const std::vector<Hunk>& hunks) {
  std::size_t edits = 0;
  for (const Hunk& hunk : hunks) {
    for (const std::string& line : split(hunk.text(), "\n"))
      edits += static_cast<std::size_t>(line[0] == '+' || line[0] == '-');
  }
  return edits;
}

std::size_t fewest_edits(const Strings& before, const Strings& after) {
  std::vector<std::size_t> common(after.size() + 1);
  for (const std::string& line : before) {
    const std::vector<std::size_t> above = common;
    for (std::size_t i = 0; i < after.size(); ++i)
      common[i + 1] = line == after[i] ? above[i] + 1 : std::max(above[i + 1], common[i]);
  }
  return before.size() + after.size() - 2 * common.back();
}

TEST(LineDiff, TheHunksGiveTheNewTextWithTheFewestEdits) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::size_t size = round % 100 == 0 ? 300 : random() % 40;
    const std::size_t kinds = 2 + random() % (round % 2 == 0 ? 400 : 3);
    const auto line = [&] { return std::string(random() % kinds, 'a') + "\n"; };
    Strings before(size);
    std::generate(before.begin(), before.end(), line);
    Strings after = before;
    for (auto edits = random() % (round % 3 == 0 ? 3 : size + 2); edits > 0; --edits) {
      const auto at = after.begin() + static_cast<std::ptrdiff_t>(random() % (after.size() + 1));
      at != after.end() && random() % 2 == 0 ? after.erase(at) : after.insert(at, line());
    }
    for (Strings* text : {&before, &after}) {
      if (random() % 5 == 0) text->emplace_back(1 + random() % 2, 'a');
    }
    const std::vector<Hunk> hunks = diff_lines(join(before, ""), join(after, ""));
    ASSERT_EQ(with_hunks(before, hunks), join(after, "")) << round;
    ASSERT_EQ(edits_in(hunks), fewest_edits(before, after)) << round;
  }
}

TEST(LineDiff, AShuffledFileIsTakenInPieces) {
  Strings before;
  for (int i = 0; i < 1500; ++i) before.push_back(fmt::format("{}\n", i));
  Strings after = before;
  std::shuffle(after.begin(), after.end(), std::mt19937(1));
  EXPECT_EQ(with_hunks(before, diff_lines(join(before, ""), join(after, ""))), join(after, ""));
}

TEST(LineDiff, ItPrintsWhatGitPrints) {
  const TempFolder folder;
  const Runner runner;
  std::mt19937 random(2);
  for (int round = 0; round < 40; ++round) {
    std::string before, after;
    for (auto i = random() % 60; i > 0; --i) {
      const std::string line = fmt::format("{}line {} \n", i % 7 == 0 ? "" : "  ", i);
      if (random() % 12 != 0) before += line;
      if (random() % 12 != 0) after += line;
    }
    if (round % 4 == 0) after += "no line feed";
    write_file(folder / "before", before);
    write_file(folder / "after", after);
    const std::string by_git =
        runner
            .query({{"git", "diff", "--no-index", "--no-color", "-U1", "before", "after"},
                    folder.path()})
            .out;
    std::string ours;
    for (const Hunk& hunk : diff_lines(before, after)) ours += hunk.header() + "\n" + hunk.text();
    EXPECT_EQ(ours, by_git.substr(std::min(by_git.find("@@"), by_git.size())));
  }
}

TEST(LineDiff, AChangeHasOneFormWhateverFollowsIt) {
  const std::string rest = "1\n2\n3\n4\n";
  const auto first_hunk = [&](const char* last) {
    return diff_lines("{\nx\n}\n" + rest + "end\n", "{\ny\n}\nz\n}\n" + rest + last).at(0).text();
  };
  EXPECT_EQ(first_hunk("end\n"), first_hunk("changed\n"));
}

}  // namespace
}  // namespace jaxstack
