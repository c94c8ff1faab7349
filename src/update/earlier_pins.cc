#include "update/earlier_pins.h"

#include <set>

#include "tools/git.h"

namespace jaxstack {

FileReader reader_of_commit(const Git& git, const fs::path& root, const std::string& commit) {
  return [&git, root, commit](const fs::path& path) -> std::optional<std::string> {
    const std::string below = relative_inside(path, root);
    if (below.starts_with('/') || path.filename() == ".bazelrc.user")
      return read_file_if_present(path);
    const Outcome outcome = git.query({"cat-file", "blob", commit + ":./" + below});
    return outcome.ok() ? std::optional(outcome.out) : std::nullopt;
  };
}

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

}  // namespace jaxstack
