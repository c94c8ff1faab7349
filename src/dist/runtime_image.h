#pragma once

#include <string>
#include <vector>

#include "dist/images.h"
#include "tools/container_engine.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Which images to build from the wheelhouse.
struct RuntimeRequest {
  fs::path dockerfile = {};  // By default the recipe's, else the embedded one.
  std::string tag = {};
  Strings filters = {};
  RocmChoice rocm = {};
  Strings options = {};  // For the engine's `build`.
  Strings pythons = {};  // In place of the wheels' own, where a dry run has not built them.
};

// The Dockerfiles that the request stands for, checked; none for the embedded one.
std::vector<fs::path> runtime_dockerfiles(const Workspace& workspace,
                                          const RuntimeRequest& request);

// Builds images from the workspace's wheelhouse, and returns their names. An image gets its name
// only once it is seen to hold those wheels and to import them.
Strings build_runtime_images(const ContainerEngine& engine, const Workspace& workspace,
                             RuntimeRequest request);

// Runs the workspace's tests, or a shell command, in the image, and returns their status.
// `as_ci_build` keeps that script's ways: the image's own user, and the workspace at /rocm-jax or
// /jax.
int test_image(const ContainerEngine& engine, const Workspace& workspace, const std::string& image,
               const std::string& command, bool as_ci_build);

}  // namespace jaxstack
