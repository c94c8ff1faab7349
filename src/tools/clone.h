#pragma once

#include <functional>
#include <string>
#include <vector>

#include "process/runner.h"

namespace jaxstack {

// The commit at which jaxstack has put a clone for published wheels.
inline constexpr const char* kPlacedRef = "refs/jaxstack/placed";

struct CloneRequest {
  std::string name;
  std::string url;
  std::string ref;  // A branch, a tag or a commit; empty for the default branch.
  fs::path destination;
  std::string ref_hint;  // How the user names another ref.
  // Runs on the finished checkout, before that gets its name.
  std::function<void(const fs::path&)> finish = {};
  // Whether it is left detached, with `kPlacedRef`, for its maker to put on a branch.
  bool is_provisional = false;
};

// Blobless clones, side by side. Each is made under a hidden name, so that a destination is either
// whole or absent. A destination may be an empty folder.
void clone_all(const Runner& runner, const std::vector<CloneRequest>& requests);

// The id of a commit or a tag, which is fetched from the checkout's remotes or else from these URLs
// if need be; "" if a dry run would have to. `name` is the checkout's.
std::string fetch_commit(const Runner& runner, const std::string& name, const fs::path& checkout,
                         const std::string& commit, const Strings& urls);

// The names of a repository's branches and tags.
Strings remote_refs(const Runner& runner, const std::string& url);

// Whether the folder holds nothing but what an interrupted clone left.
bool is_free_for_clone(const fs::path& folder);

// Whether clone_all made this checkout.
bool is_our_clone(const Runner& runner, const fs::path& checkout);

}  // namespace jaxstack
