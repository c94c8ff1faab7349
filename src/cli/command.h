#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "loop/watch.h"
#include "process/runner.h"
#include "workspace/workspace.h"

namespace jaxstack {

// One option or operand. The parser and the shell completions are both made from these.
struct Option {
  std::string name;          // "--full"; without dashes, an operand.
  std::string value;         // Its placeholder in the help; empty for a switch.
  std::string help;          // Empty for an option that the help and the completions leave out.
  std::string setting = {};  // The key that it sets, if any.
  bool many = false;
  bool required = false;
  Strings choices = {};
  std::string aliases = {};  // Other spellings: "-w,--wheel_dir".

  bool is_operand() const { return !name.starts_with('-'); }
};

using Options = std::vector<Option>;

// The lists, one after the other.
Options all_options(std::initializer_list<Options> lists);

// What a command was given.
class Invocation {
 public:
  // `given` has the values of each of the options that was typed, by its name.
  Invocation(const Options& options, std::map<std::string, Strings> given, Restart restart = {});

  const Restart& restart() const { return restart_; }
  // Whether this process is to watch, and leave each run to a child.
  bool must_watch() const { return has("--watch") && !restart_.is_watched() && !has("--dry-run"); }

  const Runner& runner() const { return runner_; }
  bool has(const std::string& name) const { return given_.contains(name); }
  // Every value of the option, or only the last; empty if it was not given.
  Strings all(const std::string& name) const { return has(name) ? given_.at(name) : Strings(); }
  std::string one(const std::string& name) const { return has(name) ? given_.at(name).back() : ""; }
  // The option as a whole number.
  int count(const std::string& name, int otherwise, int least = 1) const;
  // The option as a number of seconds.
  double seconds(const std::string& name, double otherwise) const;
  // Each NAME=VALUE of the option as the setting that `key` makes of the name.
  SettingValues pairs(const std::string& name, const std::string& key = "{}") const;
  // --python, else the workspace's, else the usual one.
  fs::path python() const;
  // The options that stand for settings, and those of --set, which win.
  const SettingValues& settings() const { return settings_; }
  // The workspace around the current folder, with those settings.
  Workspace workspace() const;

 private:
  Runner runner_;
  std::map<std::string, Strings> given_;
  SettingValues settings_;
  Restart restart_;
};

// The second word of a command such as `dist image`. It takes its own options and no others.
struct Subaction {
  std::string name;
  std::string help;
  Options options;
  std::function<Exit(const Invocation&)> run;
};

// A command. An operand named `command` takes a child's whole command line, with or without `--`
// before it; one named `passed` takes what follows `--`.
struct Subcommand {
  std::string name;
  std::string help;
  Options options;
  std::function<Exit(const Invocation&)> run;  // Empty if one of the actions must be named.
  std::vector<Subaction> actions = {};
  bool takes_underscores = false;  // In place of the dashes inside a flag's name.
  // Whether all words after the action but its own flags go to the operand `command`.
  bool passes_other_flags = false;
};

// Options that several commands take.
inline Option dry_run_option() {
  return {"--dry-run", "", "Print the commands and change nothing"};
}
inline Option json_option() { return {"--json", "", "Print the result as JSON"}; }
inline Option set_option() {
  return {.name = "--set",
          .value = "KEY=VALUE",
          .help = "Use this setting for this command only",
          .many = true};
}
inline Option python_option() {
  return {"--python", "EXE",
          "Use this Python or environment; by default, the workspace's or the active one"};
}
// With --jax, or where releases are named in another way.
inline Options package_options() {
  return {{.name = "--with",
           .value = "REQUIREMENT",
           .help = "Install this beside a published release",
           .many = true},
          {.name = "--requirements",
           .value = "FILE",
           .help = "The same for those in a file, other than JAX's own",
           .many = true}};
}
inline Option jax_option() {
  return {"--jax", "VERSION", "Use this published release, with no workspace"};
}
inline Option profile_option() {
  return {"--profile", "NAME", "Build with this profile", "profile"};
}
inline Option debug_paths_option() {
  return {"--debug-paths", "LIST", "Debug information only below these folders", "debug.paths"};
}
inline Option rocm_version_option() {
  return {"--rocm-version", "VERSION", "The ROCm of the image; by default, this machine's",
          "rocm.version"};
}
inline Option engine_option() {
  return {"--engine", "NAME", "docker or podman; by default, the first that works",
          "container.engine"};
}
inline Option hot_option() {
  return {"--hot", "", "Compile and link edits without Bazel, where that is sure to be right"};
}
inline Option no_hot_option() {
  return {"--no-hot", "", "Leave everything to Bazel, whatever `hot.enabled` says"};
}
inline Option watch_option() {
  return {"--watch", "", "Do so again after each save, until Ctrl-C"};
}
inline Option wheels_operand() {
  return {.name = "wheel",
          .value = "WHEEL",
          .help = "The recipe's wheels; by default, its default ones",
          .many = true};
}

// In the order of the help.
std::vector<Subcommand> subcommands();

Subcommand new_command();
Subcommand kit_command();
Subcommand develop_command();
Subcommand update_command();
Subcommand bazel_command();
Subcommand refresh_command();
Subcommand build_command();
Subcommand install_command();
Subcommand clean_command();
Subcommand status_command();
Subcommand config_command();
Subcommand run_command();
Subcommand debug_command();
Subcommand patches_command();
Subcommand test_command();
Subcommand doctor_command();
Subcommand plugin_command();
Subcommand wheel_command();
Subcommand docker_command();
Subcommand dist_command();
Subcommand ci_build_command();
Subcommand save_command();
Subcommand switch_command();
Subcommand bisect_command();
Subcommand compare_command();
Subcommand triage_command();
Subcommand fork_command();
Subcommand pin_command();
Subcommand compile_commands_command();
Subcommand completion_command();
Subcommand help_command();

}  // namespace jaxstack
