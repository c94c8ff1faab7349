#pragma once

#include <string>

#include "tools/container_engine.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Runs the workspace's tests, or a shell command, in the image, and returns their status.
// `as_ci_build` keeps that script's ways: the image's own user, and the workspace at /rocm-jax or
// /jax.
int test_image(const ContainerEngine& engine, const Workspace& workspace, const std::string& image,
               const std::string& command, bool as_ci_build);

}  // namespace jaxstack
