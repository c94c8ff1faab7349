#pragma once

#include <functional>
#include <map>
#include <string>

#include "tools/container_engine.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Folders of the host, by their path in a container.
using Mounts = std::map<fs::path, fs::path>;

// The workspace, its sources and the repositories that they are part of, each at its own path.
Mounts workspace_mounts(const Runner& runner, const Workspace& workspace);

// The option of `run` that shows a folder of the host at `target`.
std::string mount_option(const fs::path& source, const fs::path& target, bool read_only = false);

// The options of `run` that give a container this machine's GPUs; none if there is none.
Strings gpu_options(bool is_podman, bool is_rootless, const fs::path& system_root = "/");

// What a container is for.
enum class Purpose : std::uint8_t { development, release, testing };

// Containers of one image that see a workspace as the host does, and have jaxstack inside.
class Container {
 public:
  // A command to run inside.
  struct Call {
    Strings argv;
    bool attached = false;  // With this process's streams; otherwise its stdout goes to `out`.
    fs::path out = {};
    fs::path cwd = {};     // By default the current folder, or outside the mounts the workspace.
    Strings options = {};  // More for `run`.
    bool as_caller = true;
    bool keep = false;  // Leave the container when the command has ended.
  };

  Container(const ContainerEngine& engine, const Workspace& workspace, ContainerImage image,
            Purpose purpose);

  // Where the workspace keeps its state for these containers.
  const HostOrContainer& place() const { return place_; }

  // In a container of its own, which is gone afterwards, also after an interrupt.
  int run(const Call& call) const;
  // In the one lasting container of these settings, which is made or started if need be.
  int enter(const Call& call) const;

  // The names of the workspace's lasting containers.
  static Strings lasting(const ContainerEngine& engine, const Workspace& workspace);

 private:
  void prepare_folders() const;
  bool needs_own_passwd() const;
  void write_passwd() const;
  Strings creation_options(bool as_caller) const;
  Strings call_options(const Call& call) const;
  int supervised(Strings arguments, const Call& call) const;
  void start_lasting(const std::string& name, const Strings& options) const;

  const ContainerEngine& engine_;
  const Workspace& workspace_;
  ContainerImage image_;
  Purpose purpose_;
  HostOrContainer place_;
  Mounts mounts_;
  fs::path folder_;  // On the host: the container's home, and its copy of jaxstack.
  fs::path home_;    // In the container.
};

// The engine that the settings name. Throws inside one of the workspace's containers.
ContainerEngine engine_of(const Runner& runner, const Workspace& workspace);

}  // namespace jaxstack
