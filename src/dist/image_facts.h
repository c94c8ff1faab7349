#pragma once

#include <string>
#include <vector>

#include "dist/images.h"
#include "wheel/audit.h"

namespace jaxstack {

// What an image is to say about the wheels in it.
struct ImageFacts {
  std::vector<WheelAudit> wheels;
  Strings pythons;
  std::string version;
  std::string rocm_version;
  Variables commits;  // By source.
  std::string built_at;

  // From the manifest, or where there is none from the wheels and the checkouts. A dry run gets
  // by without wheels.
  static ImageFacts read(const Runner& runner, const Workspace& workspace);

  // Upstream's build arguments, and its labels with those of the OCI.
  void apply_to(const Runner& runner, const Workspace& workspace, ImageBuild& build) const;
};

}  // namespace jaxstack
