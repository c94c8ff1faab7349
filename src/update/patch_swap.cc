#include "update/patch_swap.h"

#include <cstdlib>
#include <set>

#include "tools/git.h"

namespace jaxstack {
namespace {

// The number of lines that only one side has.
std::size_t lines_apart(const FileTree& left, const FileTree& right) {
  std::size_t count = 0;
  for (const std::string& path : differing_keys(left, right)) {
    std::map<std::string_view, int> balance;
    for (const FileTree* side : {&left, &right}) {
      if (!side->contains(path)) continue;
      for (const std::string_view line : lines_of(side->at(path).text))
        balance[line] += side == &left ? 1 : -1;
    }
    ++count;
    for (const auto& line : balance) count += static_cast<std::size_t>(std::abs(line.second));
  }
  return count;
}

Repatched without_patches_of(const PatchedPin& pin, const FileTree& files,
                             const FileTree& committed) {
  const PatchSurvey survey(pin.patches, files, committed, pin.fuzz);
  try {
    Repatched result = {survey.without_applied("")};
    for (const ListedPatch& entry : survey.entries()) {
      if (entry.state == PatchState::applied || entry.is_partial)
        result.names.push_back(entry.name);
    }
    return result;
  } catch (const Error&) {
    return {files};  // An edit builds on them, so they count as a part of it.
  }
}

}  // namespace

PatchedPin present_pin(const Workspace& workspace, const PinnedCheckout& checkout) {
  if (checkout.is_submodule()) return {checkout.pin.commit, {}};
  return {checkout.pin.commit, read_listed_patches(workspace, *checkout.source, checkout.pin),
          checkout.pin.fuzz()};
}

std::vector<PatchedPin> earlier_pins(const Runner& runner, const Workspace& workspace,
                                     const PinnedCheckout& checkout) {
  const Git stack(runner, workspace.root);
  const Git git(runner, checkout.path);
  std::vector<PatchedPin> pins;
  if (checkout.is_submodule()) {
    if (git.is_ancestor(checkout.earlier_pin, "HEAD")) pins.push_back({checkout.earlier_pin, {}});
    return pins;
  }
  const Strings visited = visited_commits(git);
  std::set<Strings> seen;
  for (const std::string& commit : visited_commits(stack)) {
    const FileReader read = reader_of_commit(stack, workspace.root, commit);
    Pin pin;
    try {
      pin = live_pin(workspace, *checkout.source, read).value_or(Pin());
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
      continue;  // Nothing can have been built from it.
    }
    Strings key = {pin.commit};
    for (const fs::path& file : pin.patches) key.push_back(read(file).value_or(""));
    if (pin.commit.empty() || !seen.insert(key).second) continue;
    const bool is_below = git.is_ancestor(pin.commit, "HEAD");
    if (!is_below && !contains(visited, pin.commit)) continue;
    pins.push_back({git.resolve(pin.commit),
                    read_listed_patches(workspace, *checkout.source, pin, read), pin.fuzz()});
  }
  return pins;
}

Strings patched_paths(const std::vector<PatchedPin>& pins) {
  Strings paths;
  for (const PatchedPin& pin : pins) {
    for (const ListedPatch& listed : pin.patches) append(paths, listed.patch.paths());
  }
  return paths;
}

Repatched take_patches_off(const std::vector<PatchedPin>& pins, FileTree files,
                           const FileTree& committed) {
  Repatched result = {std::move(files)};
  // One version of a patch may be a part of another, so the pin that explains most goes first.
  for (bool has_gained = true; has_gained;) {
    Repatched best = {result.files};
    for (const PatchedPin& pin : pins) {
      Repatched tried = without_patches_of(pin, result.files, committed);
      if (lines_apart(tried.files, committed) < lines_apart(best.files, committed))
        best = std::move(tried);
    }
    has_gained = best.files != result.files;
    result.files = std::move(best.files);
    append(result.names, best.names);
  }
  return result;
}

Repatched put_patches_on(const PatchedPin& pin, FileTree files, const FileTree& committed) {
  const PatchSurvey survey(pin.patches, std::move(files), committed, pin.fuzz);
  Repatched result = {survey.with_missing()};
  for (const ListedPatch& entry : survey.entries()) {
    if (entry.state == PatchState::missing) result.names.push_back(entry.name);
    // One that cannot be read has no files, and is in nobody's way.
    if (entry.state == PatchState::conflicting && !entry.patch.files.empty())
      result.conflicting.push_back(entry.name);
  }
  return result;
}

}  // namespace jaxstack
