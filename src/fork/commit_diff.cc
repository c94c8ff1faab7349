#include "fork/commit_diff.h"

#include "patch/patch_file.h"

namespace jaxstack {
namespace {

void add_hunk_line(DiffHunk& hunk, char kind, const std::string& text) {
  if (kind != '+') hunk.before += text;
  if (kind != '-') hunk.after += text;
  if (kind == '-') hunk.removed += text;
  if (kind == '+') hunk.added += text;
}

}  // namespace

std::string CommitDiff::fingerprint() const {
  std::string text;
  for (const FileDiff& file : files) {
    text += fmt::format("{} {} {}\n", file.path, file.mode, file.hunks.empty() ? file.blob : "");
    for (const DiffHunk& hunk : file.hunks) text += fmt::format("-{}+{}", hunk.removed, hunk.added);
  }
  return text;
}

std::string CommitDiff::file_list() const {
  std::string text;
  for (const FileDiff& file : files) text += file.path + "\n";
  return text;
}

std::map<std::string, CommitDiff> parse_commit_diffs(std::string_view text) {
  std::map<std::string, CommitDiff> commits;
  CommitDiff* commit = nullptr;
  FileDiff* file = nullptr;
  constexpr std::string_view kFileStart = "diff --git ";
  for (const std::string_view whole : lines_of(text)) {
    const std::string_view line = whole.substr(0, whole.find('\n'));
    if (line.size() >= 40 && line.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
      commit = &commits[std::string(line)];
      file = nullptr;
    } else if (commit != nullptr && line.starts_with(kFileStart)) {
      // Without renames and prefixes, the line names the same path twice.
      const std::string_view both = line.substr(kFileStart.size());
      file = &commit->files.emplace_back();
      file->path = both.substr(0, both.size() / 2);
    } else if (file == nullptr || line.empty()) {
      continue;
    } else if (line.starts_with("@@")) {
      file->hunks.emplace_back();
    } else if (!file->hunks.empty()) {
      if (line[0] != '\\') add_hunk_line(file->hunks.back(), line[0], trim(line.substr(1)) + "\n");
    } else if (line.starts_with("index ") && contains(line, "..")) {
      const std::string_view rest = line.substr(line.find("..") + 2);
      file->blob = rest.substr(0, rest.find(' '));
    } else if (line.starts_with("new mode ")) {
      file->mode = line.substr(line.rfind(' ') + 1);
    }
  }
  return commits;
}

std::string searchable(std::string_view content) {
  std::string text = "\n";
  for (const std::string_view line : lines_of(content)) text += trim(line) + "\n";
  return text;
}

bool has_hunk(const std::string& content, const DiffHunk& hunk) {
  const auto has = [&](const std::string& lines) { return contains(content, "\n" + lines); };
  const bool has_before = !hunk.before.empty() && has(hunk.before);
  const bool has_after = !hunk.after.empty() && has(hunk.after);
  // At the edge of a file, one is a part of the other.
  if (has_before && has_after) return hunk.after.size() > hunk.before.size();
  if (has_before || has_after) return has_after;
  // The surroundings have changed. A short line, such as `}`, could be anybody's.
  constexpr std::size_t kDistinctive = 12;
  return hunk.added.empty() ? !has(hunk.removed)
                            : hunk.added.size() > kDistinctive && has(hunk.added);
}

}  // namespace jaxstack
