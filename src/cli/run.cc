#include "cli/command.h"
#include "cli/refresh_output.h"
#include "workspace/environment.h"

namespace jaxstack {
namespace {

Exit run_run(const Invocation& call) {
  if (!call.has("command")) {
    throw usage_error("`run` needs a command", "for example: jaxstack run -- python script.py");
  }
  const Runner& runner = call.runner();
  const Workspace workspace = call.workspace();
  const Environment environment(runner, workspace);
  if (!call.has("--no-refresh")) {
    show_refresh(runner, workspace, refresh(runner, workspace, {}, Goal::refresh));
  } else if (!fs::exists(environment.interpreter())) {
    throw Error("there is no environment at " + environment.prefix().string(),
                "run `jaxstack refresh`, or leave out --no-refresh");
  }
  runner.exec({.argv = call.all("command"), .env = environment.variables()});
  return Exit::done;
}

}  // namespace

Subcommand run_command() {
  return {"run",
          "Refresh, then run a command in the environment",
          {{.name = "command", .value = "CMD", .help = "The command, after `--`", .many = true},
           {"--no-refresh", "", "Run what is installed"},
           profile_option(),
           dry_run_option()},
          run_run};
}

}  // namespace jaxstack
