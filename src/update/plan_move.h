#pragma once

#include "sources/pin_descent.h"
#include "update/move.h"

namespace jaxstack {

// How far `update` may go.
struct MoveOptions {
  bool rebase = false;  // It carries the user's commits and edits over.
  bool back = false;    // It moves a checkout that others' commits have put ahead of its pin.
};

// Fetches the pin, and works out the move to it without touching a file, the index or a branch.
// Throws, with the git command to run, if the user's commits or edits are in the way; with
// `rebase`, only if they conflict.
CheckoutMove plan_move(const Runner& runner, const Workspace& workspace,
                       const PinnedCheckout& checkout, MoveOptions options);

}  // namespace jaxstack
