#pragma once

#include <string>

#include "bisect/range.h"
#include "bisect/step_environment.h"
#include "bisect/user_files.h"

namespace jaxstack {

// What every step builds, installs and runs.
struct StepPlan {
  Strings argv;
  Strings wheels;  // Besides the default ones.
  Strings requirements;
};

// A second workspace with the user's settings, on worktrees and an environment of its own. Its
// place is fixed, so that Bazel's cache serves the next bisection too. What it takes from the user
// it takes once, so that the steps differ only in their commits.
class Workbench {
 public:
  Workbench(const Runner& runner, const Workspace& workspace, const BisectedCheckouts& checkouts,
            StepPlan plan, const std::vector<Point>& ends);

  // Of what decides a verdict besides the commits and the command line.
  std::string digest() const;

  // Checks the point out, applies the carried patches, refreshes, and installs the plan's
  // requirements, with `held` in place of any of the same name. Returns why it could not.
  std::string build(const Point& point, const Strings& held, const File& log);
  // Empties the compilation caches, and returns the command: in that environment, at the worktree's
  // counterpart of the current folder.
  Command start_run() const;
  // The modules through which a command reaches the step's code.
  Strings modules() const;
  StepPackages packages() const { return read_step_packages(runner_, *current_); }
  // Throws unless the command ran the step's own modules and libraries.
  void check_what_ran(const fs::path& log) const;
  // Stops its Bazel server and removes its worktrees.
  void remove() const;

 private:
  struct Tree {
    fs::path checkout;  // The user's.
    fs::path top;       // The worktree.
    fs::path folder;    // The checkout's counterpart in it.
  };

  void add_trees();
  std::vector<fs::path> named_paths() const;
  Strings wheels() const;
  Strings built_modules() const;
  Strings extra_requirements(const Strings& held) const;
  bool refresh(const File& log) const;
  std::string bring_the_command_s_files() const;
  void set_up_witness() const;
  void check_out(const Tree& tree, const std::string& commit) const;
  fs::path counterpart(const fs::path& path) const;
  SettingValues settings(const Point& point) const;
  void stop_bazel() const;

  const Runner& runner_;
  const Workspace& workspace_;
  const BisectedCheckouts& checkouts_;
  StepPlan plan_;
  fs::path folder_;
  fs::path python_;
  std::optional<std::string> user_rc_;
  StepEnvironment environment_;
  std::map<std::string, UntrackedFiles> untracked_;
  std::map<std::string, Tree> trees_;
  std::optional<Workspace> current_;
};

}  // namespace jaxstack
