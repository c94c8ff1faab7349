#include "patch/apply.h"

#include <functional>
#include <span>

namespace jaxstack {
namespace {

using Lines = std::vector<std::string_view>;

// How many lines of context may go unmatched before and after a hunk's changes.
struct Slack {
  std::size_t before = 0;
  std::size_t after = 0;
};

std::vector<Slack> fuzz_levels(std::size_t fuzz) {
  std::vector<Slack> levels;
  for (std::size_t lines = 0; lines <= fuzz; ++lines) levels.push_back({lines, lines});
  return levels;
}

std::span<const HunkLine> core_of(const Hunk& hunk, Slack slack) {
  std::span<const HunkLine> core = hunk.lines;
  for (; slack.before > 0 && !core.empty() && core.front().kind == ' '; --slack.before)
    core = core.subspan(1);
  for (; slack.after > 0 && !core.empty() && core.back().kind == ' '; --slack.after)
    core = core.first(core.size() - 1);
  return core;
}

std::size_t gap(std::size_t a, std::size_t b) { return a > b ? a - b : b - a; }

// The match nearest to `expected`, at or after `earliest`.
std::optional<std::size_t> find_lines(const Lines& file, const Lines& wanted, std::size_t earliest,
                                      std::size_t expected) {
  if (file.size() < earliest + wanted.size()) return std::nullopt;
  const std::size_t latest = file.size() - wanted.size();
  expected = std::clamp(expected, earliest, latest);
  const auto matches = [&](std::size_t at) {
    return std::equal(wanted.begin(), wanted.end(), file.begin() + static_cast<std::ptrdiff_t>(at),
                      [](std::string_view want, std::string_view line) {
                        return want == without_line_end(line);
                      });
  };
  for (std::size_t step = 0; step <= std::max(latest - expected, expected - earliest); ++step) {
    if (step <= latest - expected && matches(expected + step)) return expected + step;
    if (step <= expected - earliest && matches(expected - step)) return expected - step;
  }
  return std::nullopt;
}

// Applies one file's hunks in order. Untouched lines keep their bytes.
class HunkApplier {
 public:
  HunkApplier(const std::string& text, Strain& strain)
      : lines_(lines_of(text)),
        line_end_(!lines_.empty() && lines_[0].ends_with("\r\n") ? "\r\n" : "\n"),
        strain_(strain) {}

  bool apply(const Hunk& hunk, Slack slack) {
    const std::span<const HunkLine> core = core_of(hunk, slack);
    const std::size_t fuzz = std::max(slack.before, slack.after);
    const auto has = [&](char kind) {
      return std::any_of(core.begin(), core.end(),
                         [&](const HunkLine& line) { return line.kind == kind; });
    };
    // Context on one side proves nothing about a hunk that removes no line.
    if (slack.before != slack.after && !(has('-') && has(' '))) return false;
    Lines wanted;
    for (const HunkLine& line : core) {
      if (line.kind != '+') wanted.emplace_back(line.text);
    }
    // With no context left, a hunk would fit anywhere.
    if (fuzz > 0 && wanted.empty()) return false;
    const std::int64_t stated =
        static_cast<std::int64_t>(hunk.old_index) + (core.data() - hunk.lines.data());
    const auto expected = static_cast<std::size_t>(std::max<std::int64_t>(0, stated + drift_));
    const std::optional<std::size_t> found = find_lines(lines_, wanted, next_, expected);
    if (!found) return false;
    drift_ = static_cast<std::int64_t>(*found) - stated;
    strain_.fuzz += fuzz;
    strain_.offset += gap(*found, expected);
    strain_.unmatched -= static_cast<std::int64_t>(wanted.size());
    copy_until(*found);
    for (const HunkLine& line : core) {
      if (line.kind == '+') put(line.text + (line.ends_line ? line_end_ : ""));
      if (line.kind == ' ') put(lines_[next_]);
      if (line.kind != '+') ++next_;
    }
    return true;
  }

  std::string finish() {
    copy_until(lines_.size());
    return std::move(result_);
  }

 private:
  void put(std::string_view line) {
    if (!result_.empty() && !result_.ends_with('\n')) result_ += line_end_;
    result_ += line;
  }

  void copy_until(std::size_t end) {
    while (next_ < end) put(lines_[next_++]);
  }

  Lines lines_;
  std::string line_end_;
  Strain& strain_;
  std::string result_;
  std::size_t next_ = 0;
  std::int64_t drift_ = 0;
};

// Returns the conflict, or "".
std::string apply_to_file(const FilePatch& file, const std::vector<Slack>& levels, FileTree& tree,
                          Strain& strain) {
  // `diff a/x.orig b/x` names a file that is not there.
  const bool from_old = file.renames || file.new_path.empty() || tree.contains(file.old_path);
  const std::string& source = from_old ? file.old_path : file.new_path;
  const std::string& target = file.renames || file.new_path.empty() ? file.new_path : source;
  const bool only_adds = file.hunks.size() == 1 && file.hunks[0].old_index == 0 &&
                         std::all_of(file.hunks[0].lines.begin(), file.hunks[0].lines.end(),
                                     [](const HunkLine& line) { return line.kind == '+'; });
  if ((file.old_path.empty() || file.renames) && tree.contains(target))
    return target + " already exists";
  if (!file.old_path.empty() && !only_adds && !tree.contains(source))
    return source + " does not exist";

  FileContent content = std::move(tree[source]);
  tree.erase(source);
  HunkApplier applier(content.text, strain);
  for (const Hunk& hunk : file.hunks) {
    if (std::none_of(levels.begin(), levels.end(),
                     [&](Slack slack) { return applier.apply(hunk, slack); })) {
      return fmt::format("{}:{}", source, hunk.old_index + 1);
    }
  }
  std::string text = applier.finish();
  if (target.empty())
    return text.empty() ? "" : source + " has lines that the patch does not remove";
  const bool executable = file.new_mode == 0 ? content.executable : (file.new_mode & 0100) != 0;
  // A change of mode that is already made counts against this direction.
  if (file.old_mode != 0 && content.executable != ((file.old_mode & 0100) != 0)) ++strain.offset;
  tree[target] = {std::move(text), executable};
  return "";
}

Application apply_with(const Patch& patch, FileTree tree, const std::vector<Slack>& levels) {
  Application result;
  for (const FilePatch& file : patch.files) {
    result.conflict = apply_to_file(file, levels, tree, result.strain);
    if (!result.conflict.empty()) return result;
  }
  result.tree = std::move(tree);
  return result;
}

}  // namespace

Application apply_patch(const Patch& patch, FileTree tree, std::size_t fuzz) {
  return apply_with(patch, std::move(tree), fuzz_levels(fuzz));
}

Application revert_patch(const Patch& patch, FileTree tree, std::size_t fuzz) {
  constexpr std::size_t kUsualContext = 3;
  std::vector<Slack> levels = fuzz_levels(fuzz);
  levels.insert(levels.end(), {{0, kUsualContext}, {kUsualContext, 0}});
  return apply_with(patch.reversed(), std::move(tree), levels);
}

}  // namespace jaxstack
