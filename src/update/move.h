#pragma once

#include <optional>
#include <string>

#include "sources/pin_descent.h"

namespace jaxstack {

// A submodule's commit before and after, by its path; "" where the path is no submodule.
using SubmoduleChanges = std::map<std::string, std::pair<std::string, std::string>>;

// All that is to change in one checkout, as git objects that exist already.
struct CheckoutMove {
  std::string source;  // Or a submodule, as SOURCE/PATH.
  fs::path checkout;
  std::string pin;
  std::string from;
  std::string to;           // Empty in a dry run that has not fetched the pin.
  std::string branch = {};  // The one that is checked out, if any.
  // The trees of the files on disk, with patches and edits.
  std::string before = {};
  std::string after = {};

  Strings rebased = {};  // The user's commits. With any, the branch moves too.
  Strings patches_off = {};
  Strings patches_on = {};
  SubmoduleChanges submodules = {};  // Between `from` and `to`, so it is not stored.

  bool changes_nothing() const { return from == to && before == after; }

  // Notes the move and carries it out, one whole file at a time. The caller holds the workspace's
  // lock.
  void carry_out(const Runner& runner, const Workspace& workspace) const;
  // The checkout's move that was noted and not finished, unless the user has moved HEAD since.
  static std::optional<CheckoutMove> unfinished(const Runner& runner, const Workspace& workspace,
                                                const PinnedCheckout& checkout);
};

SubmoduleChanges submodule_changes(const Git& git, const CheckoutMove& move);
// What differs between two trees, but for submodules.
ChangedFiles file_changes(const Git& git, const std::string& before, const std::string& after);
// The tree with these paths as they are in the checkout.
std::string tree_from_disk(const Git& git, const fs::path& checkout, const std::string& tree,
                           const Strings& paths);
// Moves a copy of the user's index between the two commits, with what is staged. Throws if
// something is staged that the move changes.
void move_index(const ScratchIndex& copy, const CheckoutMove& move);
// The user's files that stand where the move must write.
Strings obstacles_to(const Git& git, const CheckoutMove& move);

}  // namespace jaxstack
