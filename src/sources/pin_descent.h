#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "sources/pin.h"
#include "tools/git.h"

namespace jaxstack {

// How a checkout stands to its pin.
enum class Drift : std::uint8_t {
  none,   // It is at the pin, or has only the user's own commits on top.
  ahead,  // It has commits of others on top, as after a switch to a branch with an older pin.
  apart,  // It is behind the pin or unrelated to it, or lacks that commit.
};

// A git checkout that is built in place of a pinned commit, or a submodule, whose pin is the commit
// that its parent records.
struct PinnedCheckout {
  std::string name;                      // A submodule's is its parent's, and then its path.
  const SourceRecipe* source = nullptr;  // Null for a submodule.
  fs::path path;
  Pin pin;
  std::string earlier_pin = {};  // A submodule's, if its parent is about to move.
  Drift drift = Drift::none;     // Set by `astray_checkouts`.

  bool is_submodule() const { return source == nullptr; }
  // Never asks a server. It takes one call of git if the checkout is not ahead of its pin.
  Drift find_drift(const Runner& runner, const Workspace& workspace) const;
  // One sentence for a checkout that has drifted, and the command that moves it back.
  std::string describe_astray() const;
  std::string cure() const;
};

// Names the pin that `update` last moved a checkout to, which no branch may have.
inline constexpr const char* kLastPinRef = "refs/jaxstack/pin";

// The sources' checkouts that have a pin; with names, exactly those.
std::vector<PinnedCheckout> pinned_checkouts(const Workspace& workspace, const Strings& names = {});
// The submodules that are checked out directly in that checkout, but for sources with a pin.
std::vector<PinnedCheckout> submodules_of(const Runner& runner, const Workspace& workspace,
                                          const std::string& name, const fs::path& checkout);
// Every pinned checkout, and the submodules of the workspace and of the sources that have no pin.
std::vector<PinnedCheckout> outermost_checkouts(const Runner& runner, const Workspace& workspace);
// Those that are off their pins, with submodules at any depth. None in a prebuilt workspace, where
// the published wheels say what a checkout starts from.
std::vector<PinnedCheckout> astray_checkouts(const Runner& runner, const Workspace& workspace);
void warn_of_astray_checkouts(const Runner& runner, const Workspace& workspace);

// The last 40 commits that a checkout was at, by its reflog: each once, the latest first.
Strings visited_commits(const Git& git);
// By its reflog too. Such a commit stays the user's when it has been pushed.
std::set<std::string> commits_made_here(const Git& git);

}  // namespace jaxstack
