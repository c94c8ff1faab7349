#include "cli/command.h"
#include "cli/refresh_output.h"

namespace jaxstack {
namespace {

Exit reach(const Invocation& call, Goal goal) {
  if (call.has("--json") && call.has("--dry-run")) {
    throw usage_error("--dry-run prints commands, not JSON", "leave out --json or --dry-run");
  }
  const Workspace workspace = call.workspace();
  const RefreshReport report = refresh(call.runner(), workspace, call.all("wheel"),
                                       goal == Goal::refresh ? usual_goal(workspace) : goal);
  show_refresh(call.runner(), workspace, report);
  if (call.has("--json")) Console::result(to_text(refresh_json(report)));
  return Exit::done;
}

std::vector<Option> loop_options() {
  return {wheels_operand(), profile_option(), debug_paths_option(),
          set_option(),     json_option(),    dry_run_option()};
}

}  // namespace

Subcommand refresh_command() {
  std::vector<Option> options = all_options({loop_options(), {hot_option(), no_hot_option()}});
  options.push_back({"--full", "", "Pack and install whole wheels"});
  return {"refresh", "Build, and replace what changed in the environment", options,
          [](const Invocation& call) {
            return reach(call, call.has("--full") ? Goal::full : Goal::refresh);
          }};
}

Subcommand build_command() {
  return {"build", "Build wheels into dist/", loop_options(),
          [](const Invocation& call) { return reach(call, Goal::build); }};
}

Subcommand install_command() {
  return {"install", "Build wheels, and install exactly those", loop_options(),
          [](const Invocation& call) { return reach(call, Goal::install); }};
}

}  // namespace jaxstack
