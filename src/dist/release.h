#pragma once

#include <string>

#include "dist/images.h"
#include "dist/wheelhouse.h"

namespace jaxstack {

// Which wheels to build, and the folder that they go to.
struct ReleaseRequest {
  fs::path folder;
  Strings wheels = {};  // Of the recipe; none for its default ones.
  Strings pythons = {};
  RocmChoice rocm = {};
  // To retag for; by default the builder's, else the oldest that each wheel meets.
  std::string platform = {};
  Strings excludes = {};
  bool keep_containers = false;
  fs::path compare = {};  // By default `folder`, if that was built from the same commits.
};

// The workspace as a release sees it: these flags, release CPU features and every GPU target,
// and the pin in place of a checkout that was never made.
Workspace release_workspace(const fs::path& start, SettingValues flags);

// "3.12" or "3.13t" for each version in a list as people type it.
Strings parse_python_versions(const std::string& list);

// Builds, repairs and audits the wheels, then replaces the folder. Returns the manifest.
Manifest build_release(const ContainerEngine& engine, const Workspace& workspace,
                       const ReleaseRequest& request);

}  // namespace jaxstack
