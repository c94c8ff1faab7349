#pragma once

#include <optional>
#include <string>

#include "sources/pin_descent.h"
#include "update/trees.h"

namespace jaxstack {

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

  bool changes_nothing() const { return from == to && before == after; }

  // Notes the move and carries it out, one whole file at a time. The caller holds the workspace's
  // lock.
  void carry_out(const Runner& runner, const Workspace& workspace) const;
  // The checkout's move that was noted and not finished, unless the user has moved HEAD since.
  static std::optional<CheckoutMove> unfinished(const Runner& runner, const Workspace& workspace,
                                                const PinnedCheckout& checkout);
};

// The user's files that stand where the move must write.
Strings obstacles_to(const Trees& trees, const CheckoutMove& move);

}  // namespace jaxstack
