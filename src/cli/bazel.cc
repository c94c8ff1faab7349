#include "cli/command.h"
#include "loop/any_target.h"
#include "sources/checkouts.h"

namespace jaxstack {
namespace {

Exit run_verb(const std::string& verb, const Invocation& call) {
  const TargetOutcome outcome = call_for_targets(
      call.runner(), find_workspace_of_checkout(fs::current_path(), call.settings()),
      {verb, call.all("command"), call.one("--wheel"), call.has("--all-gpus")});
  if (outcome.script)
    call.runner().exec(outcome.script->in_folder(fs::current_path(), outcome.typed_arguments));
  return static_cast<Exit>(outcome.status);
}

Subaction bazel_verb(const std::string& verb, const std::string& help, const Options& more = {}) {
  const Options shared = {
      {.name = "command",
       .value = "WORD",
       .help = "Targets or source files, and Bazel's flags",
       .many = true},
      {"--wheel", "WHEEL", "Use this wheel's options; by default, the first one's"},
      profile_option(),
      debug_paths_option(),
      set_option(),
      dry_run_option()};
  return {verb, help, all_options({shared, more}),
          [verb](const Invocation& call) { return run_verb(verb, call); }};
}

}  // namespace

Subcommand bazel_command() {
  return {.name = "bazel",
          .help = "Build, test, run or query any target, sharing every object with `refresh`",
          .options = {},
          .run = {},
          .actions = {bazel_verb("build", "Build targets"),
                      bazel_verb("test", "Run tests, or those of a source file",
                                 {{"--all-gpus", "", "Let each test see every GPU, and not one"}}),
                      bazel_verb("run", "Build a program, and run it in the current folder"),
                      bazel_verb("query", "Query the targets"),
                      bazel_verb("cquery", "Query the configured targets"),
                      bazel_verb("aquery", "Query the actions")},
          .passes_other_flags = true};
}

}  // namespace jaxstack
