#include "dist/development.h"

#include "dist/container.h"
#include "dist/images.h"

namespace jaxstack {
namespace {

// Kept like a detected value, so that a plain `jaxstack docker` returns to the same container.
void remember_flags(const Runner& runner, const Workspace& workspace) {
  const SettingValues& values = workspace.settings.values;
  SettingValues kept;
  if (values.at("rocm.version").origin.is_for_this_command()) {
    kept = {{"rocm.version", values.at("rocm.version")},
            {"container.image", {"", {Origin::Kind::detected}}}};
  }
  if (values.at("container.image").origin.is_for_this_command())
    kept["container.image"] = values.at("container.image");
  if (kept.empty()) return;
  const auto lock = workspace.lock(runner);
  runner.perform([&] { store_settings(detected_settings_path(workspace.state()), kept); });
}

ContainerImage development_image(const ContainerEngine& engine, const Workspace& workspace,
                                 const RocmChoice& rocm) {
  const SettingValues& values = workspace.settings.values;
  const std::string& named = workspace.settings.container.image;
  const bool is_outdated = values.at("container.image").origin.kind == Origin::Kind::detected &&
                           values.at("rocm.version").origin.is_for_this_command();
  if (!named.empty() && !is_outdated) return engine.require_image(named);
  const ContainerImage tools =
      build_once(engine, embedded_build(engine, workspace, "dev", rocm, ""));
  return build_once(engine, embedded_build(engine, workspace, "bazel", rocm, tools.name));
}

}  // namespace

int run_in_development(const Runner& runner, const Workspace& workspace, const Strings& argv,
                       bool once) {
  const RocmChoice rocm = RocmChoice::of(workspace);
  const ContainerEngine engine = engine_of(runner, workspace);
  const Container container(engine, workspace, development_image(engine, workspace, rocm),
                            Purpose::development);
  if (workspace.settings.backend != "cpu" &&
      gpu_options(engine.is_podman(), engine.is_rootless()).empty()) {
    runner.console().note("This machine has no GPU to give to the container.");
  }
  const Container::Call call = {
      argv.empty() ? Strings{"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"} : argv,
      true};
  if (once) return container.run(call);
  remember_flags(runner, workspace);
  return container.enter(call);
}

void remove_development(const Runner& runner, const Workspace& workspace) {
  const ContainerEngine engine = engine_of(runner, workspace);
  const Strings names = Container::lasting(engine, workspace);
  for (const std::string& name : names)
    runner.run_or_throw(engine.command({"rm", "--force", name}), "cannot remove " + name);
  runner.done(names.empty() ? "This workspace has no container." : "Removed " + join(names, ", "));
}

}  // namespace jaxstack
