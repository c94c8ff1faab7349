#pragma once

#include "process/runner.h"

namespace jaxstack {

// A published JAX, and what else is to be installed with it.
struct JaxRelease {
  std::string version;
  std::string backend = "cpu";
  Strings packages = {};  // Requirements, wheel files, or folders, which are installed in place.
  Strings requirement_files = {};
};

// A project's list usually pins its own JAX, which is left out. The lists that it includes are read
// into it.
std::string requirements_without_jax(const fs::path& file, int depth = 0);

// Environments of published releases, which all commands of one user share. Each is made once,
// under a lock of its own. Past a limit of size, those used longest ago go, unless they are in use.
class JaxReleases {
 public:
  explicit JaxReleases(const Runner& runner);

  // The interpreter of that release, which stays while this process or one of its children lives.
  fs::path python(const JaxRelease& request) const;
  // The versions of jax on the user's index from `oldest` on, oldest first. Nightlies and release
  // candidates are among them only on request.
  Strings versions(const std::string& oldest, bool with_nightlies) const;

 private:
  void install(const fs::path& folder, const Strings& arguments, const std::string& name) const;
  bool create(const fs::path& folder, const std::string& python, bool may_download) const;
  Variables index_variables() const;
  void prune() const;

  const Runner& runner_;
  std::optional<fs::path> uv_;
  fs::path root_;
};

}  // namespace jaxstack
