#pragma once

#include <string>
#include <vector>

#include "sources/pin.h"

namespace jaxstack {

// A git checkout that is built in place of a pinned commit.
struct PinnedCheckout {
  const SourceRecipe* source = nullptr;
  fs::path path;
  Pin pin;

  // False too if the checkout lacks the commit. Never asks a server.
  bool descends_from_pin(const Runner& runner) const;
  // One sentence, for a checkout that does not.
  std::string describe_astray() const;
};

inline constexpr const char* kUpdateHint = "run `jaxstack update`";

// All of the workspace's, or with names exactly those.
std::vector<PinnedCheckout> pinned_checkouts(const Workspace& workspace, const Strings& names = {});
// Those that do not descend from their pins. None in a prebuilt workspace, where the published
// wheels say what a checkout starts from.
std::vector<PinnedCheckout> astray_checkouts(const Runner& runner, const Workspace& workspace);
void warn_of_astray_checkouts(const Runner& runner, const Workspace& workspace);

}  // namespace jaxstack
