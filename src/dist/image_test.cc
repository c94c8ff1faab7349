#include "dist/image_test.h"

#include "dist/container.h"
#include "wheel/wheel_file.h"

namespace jaxstack {

int test_image(const ContainerEngine& engine, const Workspace& workspace, const std::string& image,
               const std::string& command, bool as_ci_build) {
  const Container container(engine, workspace, engine.require_image(image), Purpose::testing);
  Container::Call call = {{"jaxstack", "test", "--python", "python3"}, true, {}, workspace.root};
  if (!command.empty()) call.argv = {"bash", "-c", command};
  if (workspace.settings.backend != "cpu" &&
      gpu_options(engine.is_podman(), engine.is_rootless()).empty()) {
    Console::warn("this machine has no GPU to give to the container");
  }
  if (as_ci_build && !command.empty()) {
    call.as_caller = false;
    call.cwd = "/" + normalize_name(workspace.recipe.name);
    call.options = {mount_option(workspace.root, call.cwd)};
  }
  // AMD's shared runners say here which GPUs a job may use.
  if (const fs::path isolation = "/etc/podinfo/gha-gpu-isolation-settings"; fs::exists(isolation)) {
    call.options.push_back("--env-file=" + isolation.string());
  }
  return container.run(call);
}

}  // namespace jaxstack
