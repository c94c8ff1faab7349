#pragma once

#include <string>
#include <vector>

#include "sources/patches.h"
#include "sources/pin_descent.h"
#include "tools/git.h"

namespace jaxstack {

// A pinned commit and the patches that went with it.
struct PatchedPin {
  std::string commit;
  std::vector<ListedPatch> patches;
  std::size_t fuzz = 0;
};

// The pin as the workspace's files have it now.
PatchedPin present_pin(const Workspace& workspace, const PinnedCheckout& checkout);

// The pins of the commits that the workspace was last at, by git's reflog, as far as the checkout
// was ever on top of them. Each commit is a full id.
std::vector<PatchedPin> earlier_pins(const Runner& runner, const Workspace& workspace,
                                     const PinnedCheckout& checkout);

// Files after some patches were taken off or put on.
struct Repatched {
  FileTree files;
  Strings names = {};        // Of those patches.
  Strings conflicting = {};  // Of those that could not be put on.
};

// Every path that the pins' patches name.
Strings patched_paths(const std::vector<PatchedPin>& pins);

// Takes off each uncommitted patch of any of the pins. What still differs from `committed` is the
// user's.
Repatched take_patches_off(const std::vector<PatchedPin>& pins, FileTree files,
                           const FileTree& committed);

Repatched put_patches_on(const PatchedPin& pin, FileTree files, const FileTree& committed);

}  // namespace jaxstack
