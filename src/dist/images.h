#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/container_engine.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Which ROCm goes into an image.
struct RocmChoice {
  std::string version;
  std::string job = {};  // With `number`, one of AMD's internal builds.
  std::string number = {};
  std::string therock_path = {};  // A URL or a folder.

  // From the setting `rocm.version`, else that of the ROCm on this machine.
  static RocmChoice of(const Workspace& workspace);

  // The version, or an Error that says how to give one.
  const std::string& required() const;
  // Whether it is one of TheRock's, 7.9 on, which AMD's older repositories and images lack.
  bool is_therock() const { return version_numbers(version) >= std::vector{7, 9}; }
  // AMD's builder image for such a ROCm.
  std::string therock_builder() const;
  // The version as an image's name can hold it: a `+` becomes a dot, as upstream has it.
  std::string for_tags() const { return replace_all(required(), "+", "."); }
  // "720" for 7.2.0.
  std::string digits() const { return replace_all(for_tags(), ".", ""); }
  // Upstream's build arguments, and the context that its Dockerfiles expect.
  void apply_to(const Runner& runner, ImageBuild& build) const;
};

// A build of one of the Dockerfiles in runtime/containers, named after all that goes into it.
// `kind` is "dev", "builder", "runtime" or "bazel"; without `base`, the backend's usual one is
// used.
ImageBuild embedded_build(const ContainerEngine& engine, const Workspace& workspace,
                          const std::string& kind, const RocmChoice& rocm, std::string base);

// Builds it unless an image of that name is here.
ContainerImage build_once(const ContainerEngine& engine, const ImageBuild& build);

// The workspace's Dockerfiles that match a pattern and, if there are filters, hold one in their
// name.
std::vector<fs::path> find_dockerfiles(const Workspace& workspace, const Strings& patterns,
                                       const Strings& filters = {});

// "base-ubu24" for Dockerfile.base-ubu24.
std::string dockerfile_suffix(const fs::path& file);

// The images that rocm-jax builds from docker/Dockerfile.base*, before any wheel exists.
struct BaseRequest {
  RocmChoice rocm;
  Strings filters = {};
  std::string llvm_version = {};  // If set, the image gets that LLVM and is named jax-dev.
  Strings options = {};           // For the engine's `build`.
};

// A ROCm from TheRock's Python packages.
struct TheRockPackages {
  std::string index_url;  // Empty: the Dockerfile's own.
  std::string version;    // Empty: the latest.
};

// Each returns the names of what it built. Nothing is pushed.
Strings build_base_images(const ContainerEngine& engine, const Workspace& workspace,
                          const BaseRequest& request,
                          const std::optional<TheRockPackages>& therock = std::nullopt);
// The builder images that have these packages; returns their names.
Strings build_therock_builders(const ContainerEngine& engine, const Workspace& workspace,
                               const TheRockPackages& therock, const Strings& options);

// Finds, pulls or builds the image that Dockerfile.jax-X starts from.
void ensure_base_image(const ContainerEngine& engine, const Workspace& workspace,
                       const fs::path& dockerfile, const RocmChoice& rocm);

// The image that a release's wheels are built in, and what it was found to hold.
struct BuilderImage {
  ContainerImage image;
  std::map<std::string, std::string> pythons;  // Paths in it, by version.
  std::string rocm_version = {};
};

// The image of `container.builder_image`, else one from the checkout's Dockerfile, else the
// embedded one. Throws unless it has these Pythons and that ROCm.
BuilderImage prepare_builder(const ContainerEngine& engine, const Workspace& workspace,
                             const RocmChoice& rocm, const Strings& pythons);

// The name under which the stack publishes its builder for this ROCm.
std::string published_builder_name(const Workspace& workspace, const RocmChoice& rocm);

// A build of the checkout's own Dockerfile for that; empty if it has none.
std::optional<ImageBuild> own_builder_build(const Runner& runner, const Workspace& workspace,
                                            const RocmChoice& rocm);

}  // namespace jaxstack
