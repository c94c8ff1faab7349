#include "fork/commit_diff.h"

#include "fork/spacing.h"
#include "host/memory.h"
#include "patch/line_diff.h"
#include "util/parallel.h"

namespace jaxstack {
namespace {

// git works on one core, so work on that many items is cut into shares that run side by side. Each
// unpacks some deltas again, so only uneven work is worth more than one for each core.
void in_shares(std::size_t items, std::size_t for_each_core,
               const std::function<void(std::size_t, std::size_t)>& work) {
  if (items == 0) return;
  const auto cores = static_cast<std::size_t>(std::clamp(usable_cores(), 1, 8));
  const std::size_t shares = std::clamp<std::size_t>(items / 200, 1, for_each_core * cores);
  in_parallel(shares, cores, [&](std::size_t share, std::size_t) { work(share, shares); });
}

constexpr const char* kNoBlob = "0000000000000000000000000000000000000000";

// The readers stand at the hunk's start in either version, and go on to its end.
void read_hunk_lines(ComparedHunk& hunk, SpacingReader& old_reader, SpacingReader& new_reader) {
  for (std::string* text : {&hunk.before, &hunk.after, &hunk.removed, &hunk.added}) text->clear();
  std::string old_line, new_line;
  for (const auto& [sign, content, ends_line] : hunk.lines) {
    old_line.clear();
    new_line.clear();
    if (sign != '+') old_reader.read(content, old_line);
    if (sign != '-') new_reader.read(content, new_line);
    if (sign == ' ' && hunk.before.empty() && hunk.after.empty()) hunk.leading = new_line;
    hunk.trailing = sign == ' ' ? new_line : "";
    hunk.before += old_line;
    hunk.after += new_line;
    if (sign == '-') hunk.removed += old_line;
    if (sign == '+') hunk.added += new_line;
  }
}

std::size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t\r"); }

// The lines that a hunk removes or adds, as in the file, but for blank ones.
std::vector<std::string_view> changed_lines_of(const ComparedHunk& hunk) {
  std::vector<std::string_view> lines;
  for (const HunkLine& line : hunk.lines) {
    if (line.kind != ' ' && visible_size(line.text) > 0) lines.emplace_back(line.text);
  }
  return lines;
}

// Whole functions or classes, which take no decorator from the line above and no body from below.
bool adds_python_definitions(const ComparedHunk& hunk, const std::vector<std::string_view>& lines) {
  bool is_defined = false;
  for (const std::string_view line : lines) {
    if (indent_of(line) > hunk.indent) continue;
    const std::string_view code = line.substr(indent_of(line));
    is_defined = code.starts_with("def ") || code.starts_with("class ") ||
                 (is_defined && code.starts_with(')'));
    if (indent_of(line) < hunk.indent || (!is_defined && !contains("@#)", code.substr(0, 1))))
      return false;
  }
  return is_defined && !trim(hunk.leading).starts_with('@') &&
         (visible_size(hunk.trailing) == 0 || indent_of(hunk.trailing) <= hunk.indent);
}

bool opens_or_closes_region(std::string_view line) {
  return line.starts_with("#if") || line.starts_with("#el") || line.starts_with("#endif") ||
         line.starts_with("namespace") || (line.starts_with('}') && contains(line, "namespace"));
}

bool adds_c_function(const ComparedHunk& hunk, const std::vector<std::string_view>& lines) {
  return hunk.indent == 0 && contains(hunk.added, std::string("){") + kSoftBreak) &&
         lines.back().starts_with('}') && visible_size(lines.back()) == 1 &&
         std::ranges::count(hunk.added, '{') == std::ranges::count(hunk.added, '}') &&
         std::ranges::none_of(lines, [](std::string_view line) { return line.starts_with('#'); });
}

// `above` is the old file up to the hunk's first change.
void find_scope(ComparedHunk& hunk, std::string_view above) {
  const std::vector<std::string_view> lines = changed_lines_of(hunk);
  if (lines.empty() || above.empty()) return;
  hunk.indent = indent_of(lines[0]);
  hunk.scope = enclosing_lines(above, hunk.indent);
  if (!hunk.removed.empty()) return;
  hunk.is_definition = adds_python_definitions(hunk, lines);
  if (hunk.is_definition || !adds_c_function(hunk, lines)) return;
  hunk.is_definition = true;
  while (!above.empty()) {
    if (const std::string_view line = take_until(above, '\n'); opens_or_closes_region(line))
      hunk.regions += line;
  }
}

std::vector<ComparedHunk> line_hunks(const std::string& path, std::string_view before,
                                     std::string_view after) {
  std::vector<ComparedHunk> hunks;
  SpacingReader old_reader(path);
  SpacingReader new_reader = old_reader;
  std::string_view rest = before;
  std::size_t index = 0;  // Of the first line of `rest`.
  const auto take_lines = [&](std::size_t end) {
    const std::string_view start = rest;
    for (; index < end; ++index) take_until(rest, '\n');
    return start.substr(0, start.size() - rest.size());
  };
  for (Hunk& lines : diff_lines(before, after)) {
    const std::string_view kept = take_lines(lines.old_index);
    const bool are_in_step = old_reader == new_reader;
    old_reader.skip(kept);
    if (are_in_step) new_reader = old_reader;
    if (!are_in_step) new_reader.skip(kept);
    ComparedHunk& hunk = hunks.emplace_back(ComparedHunk{std::move(lines)});
    read_hunk_lines(hunk, old_reader, new_reader);
    if (hunk.before == hunk.after) {
      hunk.kind = ComparedHunk::Kind::spacing;
      SpacingReader verbatim("");
      read_hunk_lines(hunk, verbatim, verbatim);
    }
    take_lines(hunk.old_index + (hunk.leading.empty() ? 0 : 1));
    find_scope(hunk, before.substr(0, before.size() - rest.size()));
    take_lines(hunk.old_index + static_cast<std::size_t>(std::ranges::count(hunk.before, '\n')));
  }
  return hunks;
}

ComparedHunk hunk_without_lines(ComparedHunk::Kind kind, const std::string& before,
                                const std::string& after) {
  ComparedHunk hunk = {{}, kind, before};
  hunk.added = after;
  return hunk;
}

// As git has it.
bool is_binary(std::string_view content) { return contains(content.substr(0, 8000), {"\0", 1}); }

// A deleted file goes as a whole, whatever it holds by then.
bool has_lines_to_compare(const ChangedFile& change) {
  return !change.after.blob.empty() && change.before.blob != change.after.blob &&
         !change.before.is_submodule() && !change.after.is_submodule();
}

// A change whose two versions are still to be read.
struct PendingDiff {
  const ChangedFile* change;
  FileDiff* result;
};

// Each version is read once where one commit starts from what the next in the list leaves.
void compare_versions(const Git& git, const std::vector<PendingDiff>& pending) {
  Strings blobs;
  std::vector<std::size_t> ready_after;  // For each, how many blobs it waits for.
  for (const auto& [change, result] : pending) {
    if (blobs.empty() || blobs.back() != change->after.blob) blobs.push_back(change->after.blob);
    if (!change->before.blob.empty()) blobs.push_back(change->before.blob);
    ready_after.push_back(blobs.size());
  }
  std::string previous;
  std::size_t count = 0;
  std::size_t next = 0;
  git.read_blobs(blobs, [&](std::string& content) {
    for (++count; next < pending.size() && ready_after[next] == count; ++next) {
      const auto& [change, result] = pending[next];
      result->hunks = change->before.blob.empty() ? diff_file(*change, "", content)
                                                  : diff_file(*change, content, previous);
    }
    previous.swap(content);
  });
}

}  // namespace

ChangesByCommit read_changed_files(const Git& git, const Strings& commits) {
  ChangesByCommit all(commits.size());
  std::mutex mutex;
  in_shares(commits.size(), 1, [&](std::size_t part, std::size_t count) {
    const auto edge = [&](std::size_t i) {
      return commits.begin() + static_cast<std::ptrdiff_t>(commits.size() * i / count);
    };
    ChangesByCommit share = git.changes_of({edge(part), edge(part + 1)});
    const std::lock_guard lock(mutex);
    all.merge(share);
  });
  return all;
}

Namesakes::Namesakes(const std::vector<LoggedCommit>& commits, const ChangesByCommit& changes)
    : changes_(changes), by_identity_(commits.size()) {
  for (const LoggedCommit& commit : commits) {
    if (!commit.is_merge()) by_identity_.emplace(commit.identity(), commit.id);
  }
}

std::string Namesakes::find(const LoggedCommit& commit, const ChangedFiles& changes) const {
  std::string found;
  for (auto [each, end] = by_identity_.equal_range(commit.identity()); each != end; ++each) {
    const ChangedFiles& theirs = changes_.at(each->second);
    const bool shares_a_file = std::any_of(
        changes.begin(), changes.end(),
        [&](const ChangedFile& change) { return find_by_path(theirs, change.path) != nullptr; });
    if (shares_a_file || changes.empty()) found = each->second;
  }
  return found;
}

std::vector<ComparedHunk> diff_file(const ChangedFile& change, std::string_view before,
                                    std::string_view after) {
  std::vector<ComparedHunk> hunks;
  const auto& [path, old_file, new_file] = change;
  if (before != after && !is_binary(before) && !is_binary(after)) {
    hunks = line_hunks(path, before, after);
  } else if (old_file.blob != new_file.blob) {
    hunks.push_back(hunk_without_lines(ComparedHunk::Kind::whole_file, old_file.blob,
                                       new_file.blob.empty() ? kNoBlob : new_file.blob));
  }
  if (old_file.mode.empty()) {
    for (ComparedHunk& hunk : hunks) hunk.new_mode = new_file.mode;
  } else if (!new_file.mode.empty() && old_file.mode != new_file.mode) {
    hunks.insert(hunks.begin(),
                 hunk_without_lines(ComparedHunk::Kind::mode, old_file.mode, new_file.mode));
  }
  return hunks;
}

Strings enclosing_lines(std::string_view above, std::size_t indent) {
  Strings lines;
  while (indent > 0 && !above.empty()) {
    above.remove_suffix(above.ends_with('\n') ? 1 : 0);
    const std::string_view line = above.substr(above.rfind('\n') + 1);
    above.remove_suffix(line.size());
    const std::size_t own = indent_of(line);
    // Comments, directives and the ends of long headings stand out without opening a block.
    if (own >= indent || contains("#/)", line.substr(own, 1))) continue;
    lines.emplace_back(line);
    indent = own;
  }
  return lines;
}

bool is_telling_line(std::string_view line) {
  return std::ranges::any_of(line, [](char c) {
    return c != kSoftBreak && !contains("(){}[],; \t\r\n", {&c, 1});
  });
}

std::string ComparedHunk::describe() const {
  if (kind == Kind::mode) return "new mode " + added;
  if (kind == Kind::whole_file) return deletes_file() ? "deleted" : "the whole file";
  return header();
}

bool ComparedHunk::deletes_file() const { return kind == Kind::whole_file && added == kNoBlob; }

bool ComparedHunk::same_edit(const ComparedHunk& other) const {
  if (new_mode != other.new_mode || !same_tokens(removed, other.removed) ||
      !same_tokens(added, other.added))
    return false;
  // With kept lines between its changes, it matters on which side of those each one is.
  const auto inner = [](const ComparedHunk& hunk) {
    return std::string_view(hunk.after)
        .substr(hunk.leading.size(),
                hunk.after.size() - hunk.leading.size() - hunk.trailing.size());
  };
  if (!same_tokens(inner(*this), inner(other))) return false;
  // A formatter may have broken the lines elsewhere, unless that is all the change.
  return !same_tokens(removed, added) || (removed == other.removed && added == other.added);
}

bool ComparedHunk::undoes(const ComparedHunk& other) const {
  if (kind == Kind::mode) return added == other.before;
  return removed == other.added && added == other.removed;
}

bool ComparedHunk::same_place(const ComparedHunk& other) const {
  const bool leads = leading == other.leading;
  const bool trails = trailing == other.trailing;
  constexpr std::size_t kTelling = 3;  // Longer than `};`.
  return (leads && trails) || (leads && visible_size(leading) >= kTelling) ||
         (trails && visible_size(trailing) >= kTelling);
}

bool FileDiff::undoes_as_a_whole(const ComparedHunk& hunk) const {
  if (hunk.kind != ComparedHunk::Kind::whole_file) return hunk.before.empty() && blob.empty();
  return hunk.deletes_file() ? !blob.empty() : blob == hunk.before;
}

std::string CommitDiff::fingerprint() const {
  std::string text;
  for (const FileDiff& file : files) {
    text += file.path + "\n";
    for (const ComparedHunk& hunk : file.hunks)
      text += fmt::format("-{}+{}", hunk.removed, hunk.added);
  }
  return text;
}

CommitDiffs read_commit_diffs(const Git& git, const Strings& commits) {
  const ChangesByCommit changes = read_changed_files(git, commits);
  Strings ids;
  for (const std::string& item : commits) ids.push_back(item.substr(0, item.find(' ')));
  return read_commit_diffs(git, ids, changes);
}

CommitDiffs read_commit_diffs(const Git& git, const Strings& commits,
                              const ChangesByCommit& changes, const FileFilter& is_wanted) {
  CommitDiffs all;
  // File by file, so that git still has the neighbouring versions at hand.
  std::map<std::string_view, std::vector<PendingDiff>> by_path;
  std::size_t count = 0;
  for (const std::string& id : commits) {
    if (all.contains(id)) continue;
    std::vector<FileDiff>& files = all[id].files;
    files.reserve(changes.at(id).size());
    for (const ChangedFile& change : changes.at(id)) {
      if (is_wanted && !is_wanted(change)) continue;
      FileDiff& file = files.emplace_back(FileDiff{change.path, change.after.blob, {}});
      if (has_lines_to_compare(change)) {
        by_path[change.path].push_back({&change, &file});
        ++count;
      } else {
        file.hunks = diff_file(change, "", "");
      }
    }
  }
  in_shares(count, 2, [&](std::size_t share, std::size_t shares) {
    std::vector<PendingDiff> own;
    std::size_t turn = 0;
    for (const auto& [path, pending] : by_path) {
      if (turn++ % shares == share) own.insert(own.end(), pending.begin(), pending.end());
    }
    compare_versions(git, own);
  });
  return all;
}

}  // namespace jaxstack
