#include "fork/upstream_files.h"

#include <cstring>

#include "fork/spacing.h"

namespace jaxstack {

FileText::FileText(const std::string& path, const std::string& content) : exact_("\n" + content) {
  if (!exact_.ends_with('\n')) exact_ += '\n';
  SpacingReader reader(path);
  plain_.reserve(exact_.size());
  for (std::string_view rest = content; !rest.empty();) reader.read(take_until(rest, '\n'), plain_);
}

Strings FileText::scope_at(std::ptrdiff_t line, std::size_t indent) const {
  std::string_view rest = exact_;
  for (; line >= 0; --line) take_until(rest, '\n');
  return enclosing_lines(std::string_view(exact_).substr(0, exact_.size() - rest.size()), indent);
}

bool FileText::is_elsewhere(const ComparedHunk& hunk, const Strings& scope) const {
  return std::ranges::any_of(hunk.scope, [&](const std::string& line) {
    return !contains(scope, line) && contains(exact_, "\n" + line + "\n");
  });
}

bool FileText::has_at_edge(const ComparedHunk& hunk, const std::string& lines,
                           bool at_start) const {
  return at_start ? form_for(hunk).starts_with("\n" + lines)
                  : form_for(hunk).ends_with("\n" + lines);
}

int FileText::count(const ComparedHunk& hunk, const std::string& lines, int most) const {
  const std::string_view text = form_for(hunk);
  std::string_view rest = text;
  const std::string wanted = "\n" + lines;
  // string::find would stop at every line feed, and memmem is several times as slow for a long
  // text, so its start is looked for first.
  constexpr std::size_t kQuickest = 256;
  const auto skip_to = [&](std::size_t length) {
    const auto* start =
        static_cast<const char*>(memmem(rest.data(), rest.size(), wanted.data(), length));
    rest.remove_prefix(start == nullptr ? rest.size()
                                        : static_cast<std::size_t>(start - rest.data()));
    return start != nullptr;
  };
  const std::ptrdiff_t context = !hunk.leading.empty() && lines.starts_with(hunk.leading) ? 1 : 0;
  const auto is_in_scope = [&] {
    if (hunk.scope.empty()) return true;
    const std::ptrdiff_t line = std::count(text.data(), rest.data(), '\n');
    return !is_elsewhere(hunk, scope_at(line + context, hunk.indent));
  };
  int found = 0;
  while (found < most && !lines.empty() && skip_to(std::min(wanted.size(), kQuickest)) &&
         (rest.starts_with(wanted) || skip_to(wanted.size()))) {
    found += is_in_scope() ? 1 : 0;
    rest.remove_prefix(1);
  }
  return found;
}

UpstreamFiles::UpstreamFiles(const Git& git, const std::string& commit,
                             const std::set<std::string>& paths) {
  for (const std::string& path : paths) files_.try_emplace(path);
  Strings blobs;
  std::vector<std::pair<const std::string, Entry>*> order;
  for (auto& [path, version] : git.all_files(commit)) {
    const auto found = files_.find(path);
    if (found == files_.end()) continue;
    found->second.version = version;
    if (version.is_submodule()) continue;
    blobs.push_back(version.blob);
    order.push_back(&*found);
  }
  auto next = order.begin();
  git.read_blobs(blobs, [&](const std::string& content) {
    auto& [path, entry] = **next++;
    entry.text = FileText(path, content);
  });
}

bool UpstreamFiles::is_one_place(const std::string& path, const ComparedHunk& hunk,
                                 const ComparedHunk& other) const {
  const FileText& theirs = text_of(path);
  if (!hunk.same_place(other) || theirs.is_elsewhere(hunk, other.scope)) return false;
  const bool leads = hunk.leading == other.leading;
  const bool trails = hunk.trailing == other.trailing;
  // No context, as at the start or the end of a file, tells too.
  const auto tells = [&](const std::string& line) {
    return theirs.count({{}, hunk.kind}, line, 2) < 2;
  };
  return (leads && tells(hunk.leading)) || (trails && tells(hunk.trailing)) ||
         (leads && trails && !theirs.has(hunk, hunk.before));
}

Presence UpstreamFiles::presence_of(const FileDiff& file, const ComparedHunk& hunk) const {
  const auto& [version, theirs] = files_.at(file.path);
  const auto& [mode, blob] = version;
  if (hunk.kind == ComparedHunk::Kind::mode)
    return mode == hunk.added ? Presence::present : Presence::unknown;
  if (!hunk.new_mode.empty() && !mode.empty() && mode != hunk.new_mode) return Presence::unknown;
  if (blob == file.blob) return Presence::present;
  if (hunk.kind == ComparedHunk::Kind::whole_file) return Presence::unknown;
  // A new file that upstream has not.
  if (blob.empty()) return hunk.before.empty() ? Presence::absent : Presence::unknown;
  const bool has_before = theirs.has(hunk, hunk.before);
  // What a removal at an edge leaves is only its context, which must then be at that edge.
  const bool has_after =
      hunk.added.empty() && (hunk.leading.empty() || hunk.trailing.empty())
          ? !hunk.after.empty() && theirs.has_at_edge(hunk, hunk.after, hunk.leading.empty())
          : theirs.has(hunk, hunk.after);
  if (has_before != has_after) return has_after ? Presence::present : Presence::absent;
  if (has_before) {
    // At the edge of a file, one is a part of the other.
    if (!hunk.leading.empty() && !hunk.trailing.empty()) return Presence::unknown;
    return hunk.after.size() > hunk.before.size() ? Presence::present : Presence::absent;
  }
  // A short line, such as `}`, could be anybody's.
  constexpr std::size_t kDistinctive = 12;
  if (visible_size(hunk.added) < kDistinctive || theirs.has(hunk, hunk.removed))
    return Presence::unknown;
  const bool is_there =
      (is_telling_line(hunk.leading) && theirs.has(hunk, hunk.leading + hunk.added)) ||
      (is_telling_line(hunk.trailing) && theirs.has(hunk, hunk.added + hunk.trailing));
  return is_there ? Presence::likely : Presence::unknown;
}

}  // namespace jaxstack
