#pragma once

#include <optional>
#include <string>

#include "process/runner.h"

namespace jaxstack {

// uv or pip, acting on one virtual environment.
class Installer {
 public:
  // `choice` is "uv", "pip", or "auto" for uv where it is on PATH.
  Installer(const Runner& runner, const std::string& choice, fs::path environment);

  // Also completes one that was left half made. It gets pip, so that `run -- pip` reaches it.
  void create_environment(const fs::path& base_python) const;
  // From the user's package index.
  void install_requirements(const Strings& arguments, bool reinstall) const;
  // Exactly these files, all of one folder: no index, no dependencies, no cache.
  void install_wheels(const Strings& files) const;
  // One wheel, from that index or a file, into a folder whose files are linked to no cache.
  void unpack(const std::string& requirement, bool is_file, const fs::path& folder) const;

 private:
  Strings install_command(bool isolated) const;
  // `cure` is a clause for what is to be checked.
  void download(const Command& command, const std::string& failure, const std::string& cure) const;

  const Runner& runner_;
  std::optional<fs::path> uv_;
  fs::path environment_;
};

}  // namespace jaxstack
