// A hunk is applied where Bazel would apply it: at the match that is nearest to the line it names.
// Reverting asks for more, since a file may have the patch's lines without having the patch. There
// a match counts only if its context, its line or the checkout's commit shows whose lines they are.

#include "patch/apply.h"

#include <algorithm>
#include <span>
#include <utility>

namespace jaxstack {
namespace {

// A file's lines, with or without their line ends.
using FileLines = std::vector<std::string_view>;

// How many lines of context may go unmatched before and after a hunk's changes.
struct Slack {
  std::size_t before = 0;
  std::size_t after = 0;
};

// A search for the line at which a hunk's core starts.
struct HunkSearch {
  const FileLines& file;
  const Hunk& hunk;
  Slack slack;
  std::size_t earliest = 0;  // The hunks before it have used the lines up to here.
  std::size_t expected = 0;  // The line that it names, moved as far as those hunks were.
};

// The file as the checkout's commit has it.
struct CommittedFile {
  FileLines lines;
  bool has_patch = false;
};

using HunkLines = std::span<const HunkLine>;
using LineNumbers = std::vector<std::size_t>;

// What a file has before the hunk is applied, with `omitted` '+', or after it, with '-'.
FileLines side_of(HunkLines lines, char omitted) {
  FileLines side;
  for (const HunkLine& line : lines) {
    if (line.kind != omitted) side.emplace_back(line.text);
  }
  return side;
}

bool starts_with_context(HunkLines lines) { return !lines.empty() && lines.front().kind == ' '; }

bool ends_with_context(HunkLines lines) { return !lines.empty() && lines.back().kind == ' '; }

LineNumbers occurrences(const FileLines& file, const FileLines& wanted) {
  const auto is_same = [](std::string_view want, std::string_view line) {
    return want == without_line_end(line);
  };
  LineNumbers found;
  for (std::size_t at = 0; at + wanted.size() <= file.size(); ++at) {
    if (std::equal(wanted.begin(), wanted.end(), std::span(file).subspan(at).begin(), is_same))
      found.push_back(at);
  }
  return found;
}

// Of two that are equally near, Bazel takes the later.
std::optional<std::size_t> nearest_line(const LineNumbers& lines, std::size_t expected) {
  const auto distance = [&](std::size_t at) {
    return std::max(at, expected) - std::min(at, expected);
  };
  std::optional<std::size_t> best;
  for (const std::size_t at : lines) {
    if (!best || distance(at) <= distance(*best)) best = at;
  }
  return best;
}

// A run of lines in a file.
struct Passage {
  const FileLines& file;
  std::size_t start;
  std::size_t size;

  // The nth line above or below it, from 1; empty beyond the file's edge.
  std::optional<std::string_view> above(std::size_t n) const {
    if (n > start) return std::nullopt;
    return without_line_end(file[start - n]);
  }
  std::optional<std::string_view> below(std::size_t n) const {
    if (start + size + n > file.size()) return std::nullopt;
    return without_line_end(file[start + size + n - 1]);
  }
  bool overlaps(const Passage& other) const {
    return start < other.start + other.size && other.start < start + size;
  }
};

// For how many lines the surroundings of two passages are the same.
std::size_t shared_surroundings(const Passage& left, const Passage& right) {
  constexpr std::size_t kFarthest = 50;
  std::size_t up = 0;
  std::size_t down = 0;
  while (up < kFarthest && left.above(up + 1) == right.above(up + 1)) ++up;
  while (down < kFarthest && left.below(down + 1) == right.below(down + 1)) ++down;
  return up + down;
}

// As git reads it, a hunk without context on one side was made at that end of the file.
bool is_at_its_end(const Hunk& hunk, const Passage& passage) {
  const bool leads = starts_with_context(hunk.lines);
  const bool trails = ends_with_context(hunk.lines);
  return !(leads && trails) && (leads || !passage.above(1)) && (trails || !passage.below(1));
}

// The hunk without the context that the slack gives up.
HunkLines core_of(const Hunk& hunk, Slack slack) {
  HunkLines core = hunk.lines;
  for (; slack.before > 0 && starts_with_context(core); --slack.before) core = core.subspan(1);
  for (; slack.after > 0 && ends_with_context(core); --slack.after)
    core = core.first(core.size() - 1);
  return core;
}

// Where Bazel would apply the hunk; empty if nowhere, or if it lacks context to choose a place by.
std::optional<std::size_t> place_to_apply(const HunkSearch& search) {
  const HunkLines core = core_of(search.hunk, search.slack);
  const FileLines wanted = side_of(core, '+');
  // With no context left, a hunk would fit anywhere.
  if (wanted.empty() && core.size() < search.hunk.lines.size()) return std::nullopt;
  LineNumbers places = occurrences(search.file, wanted);
  std::erase_if(places, [&](std::size_t at) { return at < search.earliest; });
  const std::optional<std::size_t> found = nearest_line(places, search.expected);
  if (!found || *found == search.expected || wanted.empty()) return found;
  const Passage passage = {search.file, *found, wanted.size()};
  if ((starts_with_context(core) && ends_with_context(core)) || is_at_its_end(search.hunk, passage))
    return found;
  // git would refuse it, so it needs to be the only place, and one that lacks the new lines.
  const FileLines patched = side_of(core, '-');
  const auto is_here = [&](std::size_t at) {
    return patched.size() > wanted.size() && passage.overlaps({search.file, at, patched.size()});
  };
  const LineNumbers done = occurrences(search.file, patched);
  if (places.size() > 1 || std::any_of(done.begin(), done.end(), is_here)) return std::nullopt;
  return found;
}

// Finds where the hunk of a reversed patch was applied, if that is sure. `committed`, which may be
// null, tells the patch's lines from others that look the same.
class RevertPlacer {
 public:
  RevertPlacer(const HunkSearch& search, const CommittedFile* committed)
      : search_(search),
        committed_(committed),
        core_(core_of(search.hunk, search.slack)),
        wanted_(side_of(core_, '+')),
        is_loose_(core_.size() < search.hunk.lines.size()),
        is_enclosed_(starts_with_context(core_) && ends_with_context(core_)),
        removes_(std::any_of(core_.begin(), core_.end(),
                             [](const HunkLine& line) { return line.kind == '-'; })),
        places_(occurrences(search.file, wanted_)) {
    if (committed == nullptr || committed->has_patch || places_.empty()) return;
    const Hunk forward = search.hunk.reversed();
    if (const auto at = place_to_apply({committed->lines, forward, {}, 0, forward.old_index}))
      origin_.emplace(Passage{committed->lines, *at, side_of(forward.lines, '+').size()});
    if (is_enclosed_ || removes_) drop_committed_twins(committed->lines);
  }

  std::optional<std::size_t> choose() const {
    LineNumbers sure = places_;
    std::erase_if(sure, [&](std::size_t at) { return at < search_.earliest || !is_sure(at); });
    return nearest_line(sure, search_.expected);
  }

 private:
  Passage passage(std::size_t at) const { return {search_.file, at, wanted_.size()}; }

  // Lines that the commit has without the patch are somebody else's. Each such twin is now at the
  // place whose surroundings are most like its own.
  void drop_committed_twins(const FileLines& committed) {
    for (const std::size_t at : occurrences(committed, wanted_)) {
      const Passage twin = {committed, at, wanted_.size()};
      if (places_.empty() || (origin_ && twin.overlaps(*origin_))) continue;
      const auto likeness = [&](std::size_t place) {
        return shared_surroundings(twin, passage(place));
      };
      const auto now =
          std::max_element(places_.begin(), places_.end(),
                           [&](std::size_t a, std::size_t b) { return likeness(a) < likeness(b); });
      // The patch itself may have moved the lines.
      if (is_loose_ || is_enclosed_ || likeness(*now) > 0) places_.erase(now);
    }
  }

  bool is_sure(std::size_t at) const {
    const bool is_alone = places_.size() == 1;
    if (is_enclosed_) return !is_loose_ || is_alone || at == search_.expected;
    if (is_loose_ && !starts_with_context(core_) && !ends_with_context(core_)) return false;
    if (is_at_its_end(search_.hunk, passage(at)) || has_neighbours_of_origin(at)) return true;
    // Context on one side says nothing about lines that are gone from the other.
    if (is_loose_ && !removes_) return false;
    if (removes_ && at == search_.expected && (is_alone || !is_loose_)) return true;
    if (!is_alone || committed_ == nullptr) return false;
    if (committed_->has_patch) return occurrences(committed_->lines, wanted_).size() == 1;
    return removes_ && was_added_once(committed_->lines);
  }

  // The commit supplies the context that the hunk lacks.
  bool has_neighbours_of_origin(std::size_t at) const {
    return origin_ && !is_loose_ &&
           (starts_with_context(core_) || origin_->above(1) == passage(at).above(1)) &&
           (ends_with_context(core_) || origin_->below(1) == passage(at).below(1));
  }

  // Otherwise the user has written the same lines somewhere else.
  bool was_added_once(const FileLines& committed) const {
    const std::size_t all = search_.hunk.lines.size();
    const FileLines added = side_of(core_of(search_.hunk, {all, all}), '+');
    return occurrences(search_.file, added).size() <= occurrences(committed, added).size() + 1;
  }

  const HunkSearch& search_;
  const CommittedFile* committed_;
  HunkLines core_;
  FileLines wanted_;
  bool is_loose_;     // Some context was given up.
  bool is_enclosed_;  // Some is left on both sides.
  bool removes_;
  LineNumbers places_;
  std::optional<Passage> origin_;  // Where the patch applies to the commit.
};

// How a patch is to be matched.
struct Matching {
  std::vector<Slack> levels;  // Tried in order.
  bool reverts = false;
  const Committed* committed = nullptr;
};

std::vector<Slack> fuzz_levels(std::size_t fuzz) {
  std::vector<Slack> levels;
  for (std::size_t lines = 0; lines <= fuzz; ++lines) levels.push_back({lines, lines});
  return levels;
}

// Applies one file's hunks in order. Untouched lines keep their bytes.
class HunkApplier {
 public:
  HunkApplier(const std::string& text, bool reverts, const CommittedFile* committed, Strain& strain)
      : lines_(lines_of(text)),
        line_end_(!lines_.empty() && lines_[0].ends_with("\r\n") ? "\r\n" : "\n"),
        reverts_(reverts),
        committed_(committed),
        strain_(strain) {}

  bool apply(const Hunk& hunk, Slack slack) {
    const std::span<const HunkLine> core = core_of(hunk, slack);
    const std::int64_t stated =
        static_cast<std::int64_t>(hunk.old_index) + (core.data() - hunk.lines.data());
    const auto expected = static_cast<std::size_t>(std::max<std::int64_t>(0, stated + drift_));
    const HunkSearch search = {lines_, hunk, slack, next_, expected};
    const std::optional<std::size_t> found =
        reverts_ ? RevertPlacer(search, committed_).choose() : place_to_apply(search);
    if (!found) return false;
    const std::int64_t matched = std::count_if(
        core.begin(), core.end(), [](const HunkLine& line) { return line.kind != '+'; });
    drift_ = static_cast<std::int64_t>(*found) - stated;
    // That a hunk fits where it matches no line says little.
    strain_.fuzz +=
        std::max(slack.before, slack.after) + (matched == 0 && !lines_.empty() ? 1U : 0U);
    strain_.offset += std::max(*found, expected) - std::min(*found, expected);
    strain_.unmatched -= matched;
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

  FileLines lines_;
  std::string line_end_;
  bool reverts_;
  const CommittedFile* committed_;
  Strain& strain_;
  std::string result_;
  std::size_t next_ = 0;
  std::int64_t drift_ = 0;
};

// Returns the conflict, or "".
std::string apply_to_file(const FilePatch& file, const Matching& matching, FileTree& tree,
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
  CommittedFile committed;
  if (matching.committed != nullptr) {
    const FileTree& files = matching.committed->files;
    const auto found = files.find(files.contains(source) ? source : target);
    if (found != files.end()) committed.lines = lines_of(found->second.text);
    committed.has_patch = matching.committed->has_patch;
  }
  HunkApplier applier(content.text, matching.reverts,
                      matching.committed == nullptr ? nullptr : &committed, strain);
  for (const Hunk& hunk : file.hunks) {
    if (std::none_of(matching.levels.begin(), matching.levels.end(),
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

Application apply_with(const Patch& patch, FileTree tree, const Matching& matching) {
  Application result;
  for (const FilePatch& file : patch.files) {
    result.conflict = apply_to_file(file, matching, tree, result.strain);
    if (!result.conflict.empty()) return result;
  }
  result.tree = std::move(tree);
  return result;
}

}  // namespace

Application apply_patch(const Patch& patch, FileTree tree, std::size_t fuzz) {
  return apply_with(patch, std::move(tree), {fuzz_levels(fuzz)});
}

Application revert_patch(const Patch& patch, FileTree tree, std::size_t fuzz,
                         const Committed* committed) {
  constexpr std::size_t kUsualContext = 3;
  std::vector<Slack> levels = fuzz_levels(fuzz);
  levels.insert(levels.end(), {{0, kUsualContext}, {kUsualContext, 0}});
  return apply_with(patch.reversed(), std::move(tree), {levels, true, committed});
}

}  // namespace jaxstack
