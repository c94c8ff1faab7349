#pragma once

#include "install/jax_releases.h"
#include "loop/refresh.h"

namespace jaxstack {

// A build that programs can run against now.
struct ReadyBuild {
  fs::path python;
  Variables activation = {};  // What `activate` would set.
  Variables variables = {};   // For the program alone, and not for a debugger that starts it.
  fs::path saved_files = {};
  std::vector<Provenance> provenances = {};  // Of its wheels that were built or grafted here.

  Command command(const Strings& argv) const;
};

// Something with a JAX in it. Making one ready changes no other, so one process can run many.
class Build {
 public:
  using ShowRefresh = std::function<void(const RefreshReport&)>;

  // What the workspace's sources give.
  static Build refreshed(const Workspace& workspace, Goal goal, const ShowRefresh& show = {});
  // What is in its environment now.
  static Build installed(const Workspace& workspace);
  // The same with a saved build's wheels in place of those.
  static Build saved(const Workspace& workspace, const std::string& name);
  // A published release, in an environment of its own.
  static Build release(const JaxRelease& request);
  // An interpreter, as it is.
  static Build of_python(const fs::path& python);

  // For people: "the workspace", a saved build's name, "jax 0.6.2", or a path.
  const std::string& name() const { return name_; }
  Build named(std::string name) const { return {std::move(name), ready_}; }
  // Builds, installs or links what it lacks. `argv` is the program that is to run, if that is
  // known.
  ReadyBuild make_ready(const Runner& runner, const Strings& argv = {}) const {
    return ready_(runner, argv);
  }

 private:
  using Maker = std::function<ReadyBuild(const Runner&, const Strings&)>;
  Build(std::string name, Maker ready) : name_(std::move(name)), ready_(std::move(ready)) {}

  std::string name_;
  Maker ready_;
};

// What makes a program load the workspace's ROCm.
Variables variables_for_rocm(const Workspace& workspace);

}  // namespace jaxstack
