#include "cli/command.h"
#include "dist/development.h"

namespace jaxstack {
namespace {

Exit run_docker(const Invocation& call) {
  const Workspace workspace = call.workspace();
  if (!call.has("--remove")) {
    return static_cast<Exit>(
        run_in_development(call.runner(), workspace, call.all("command"), call.has("--rm")));
  }
  if (call.has("command"))
    throw usage_error("--remove takes no command",
                      "use --rm to run one in a container that then goes");
  remove_development(call.runner(), workspace);
  return Exit::done;
}

}  // namespace

Subcommand docker_command() {
  return {"docker",
          "Open a shell, or run a command, in the development container",
          {{.name = "command", .value = "CMD", .help = "The command, after `--`", .many = true},
           {"--rm", "", "Use a container that is removed afterwards"},
           {"--image", "IMAGE", "By default, one is built with the tools and the GPU's toolkit",
            "container.image"},
           rocm_version_option(),
           engine_option(),
           {"--remove", "", "Remove this workspace's containers; their caches stay"},
           dry_run_option()},
          run_docker};
}

}  // namespace jaxstack
