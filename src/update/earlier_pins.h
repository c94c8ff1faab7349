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

// Reads the workspace's files as a commit has them. `git` is at its root, and must outlive the
// result.
FileReader reader_of_commit(const Git& git, const fs::path& root, const std::string& commit);

// The pin as the workspace's files have it now.
PatchedPin present_pin(const Workspace& workspace, const PinnedCheckout& checkout);

// The pins of the commits that the workspace was last at, by git's reflog, as far as the checkout
// was ever on top of them. Each commit is a full id.
std::vector<PatchedPin> earlier_pins(const Runner& runner, const Workspace& workspace,
                                     const PinnedCheckout& checkout);

}  // namespace jaxstack
