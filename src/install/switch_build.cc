#include "install/switch_build.h"

#include <fcntl.h>
#include <unistd.h>

#include "install/commit.h"
#include "install/decide.h"
#include "install/staging.h"
#include "util/embedded.h"

namespace jaxstack {
namespace {

Python python_for(const Runner& runner, const Workspace& workspace, const SavedBuild& build) {
  const std::optional<Python> python = Environment(runner, workspace).find();
  if (!python)
    throw Error("there is no environment at " + workspace.settings.venv.string(),
                "run `jaxstack develop` first");
  if (python->version == build.python) return *python;
  throw Error(fmt::format("`{}` was built for Python {}, and the environment has {}", build.name,
                          build.python, python->version),
              "set `python.venv` to an environment of that version");
}

void make_view(const BuildStore& store, const SavedBuild& build, const fs::path& site_packages) {
  const FileLock lock = store.hold();
  const fs::path view = store.view(build);
  for (const auto& wheel : build.wheels) {
    for (const auto& [path, file] : wheel.second.files) {
      const fs::path object = store.objects().path(file);
      if (!store.objects().is_sound(file)) throw store.damaged(build, path);
      std::error_code absent;
      if (fs::equivalent(object, view / path, absent)) continue;
      fs::create_directories((view / path).parent_path());
      fs::remove(view / path);
      if (link(object.c_str(), (view / path).c_str()) != 0)
        File::create(view / path, file.mode).copy_from(File::open(object));
    }
  }
  // A RUNPATH such as $ORIGIN/../nvidia must still lead somewhere.
  for (const fs::path& entry : list_directory(site_packages)) {
    const bool holds_libraries =
        matches_any({"nvidia", "rocm", "_rocm_sdk_*", "*.libs"}, entry.filename());
    if (holds_libraries && !fs::exists(fs::symlink_status(view / entry.filename())))
      fs::create_directory_symlink(entry, view / entry.filename());
  }
  mark_in_use(view);

  install_start_hook(site_packages);
}

}  // namespace

std::size_t switch_build(const Runner& runner, const Workspace& workspace,
                         const std::string& name) {
  const auto lock = workspace.lock(runner);
  const BuildStore store(workspace);
  const SavedBuild build = store.load(name);
  const Python python = python_for(runner, workspace, build);
  workspace.recipe.select(keys_of(build.wheels));
  const auto environment_lock = Environment(runner, workspace).lock();
  const Receipts receipts(workspace);
  std::vector<InspectedWheel> wheels;
  std::vector<ChangeSet> changes;
  std::size_t written = 0;
  bool is_rehearsal = false;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const InspectedWheel& found = wheels.emplace_back(
        inspect(receipts, wheel, receipts.load(wheel.name), python.site_packages));
    const auto saved = build.wheels.find(wheel.name);
    if (saved == build.wheels.end()) {
      if (found.receipt)
        Console::warn(
            fmt::format("`{}` has no {}, so the one that was built here stays", name, wheel.name));
      continue;
    }
    changes.push_back(
        decide(wheel.name, found.receipt, found.installed, saved->second,
               installed_paths(python.site_packages, found, saved->second.receipt.distribution)));
    written += changes.back().files.size();
    is_rehearsal = runner.skips(changes.back().describe());
  }
  try {
    if (!is_rehearsal)
      commit(workspace, python, EnvironmentWriter(runner, workspace), std::move(wheels), changes);
  } catch (const DamagedObject& object) {
    throw store.damaged(build, object.what());
  }
  for (const std::string& line : build.describe_hot()) runner.done(line);
  return written;
}

void install_start_hook(const fs::path& site_packages) {
  for (const char* module : {"_jaxstack_caches.py", "_jaxstack_start.py"})
    update_file(site_packages / module, embedded_folder("runtime/python").at(module));
  update_file(site_packages / "_jaxstack_start.pth", "import _jaxstack_start\n");
  // An environment of release 0.1 has this hook, which would take JAX's module before ours does.
  for (const char* replaced : {"_jaxstack_cache_key.pth", "_jaxstack_cache_key.py"})
    fs::remove(site_packages / replaced);
}

fs::path link_saved_build(const Runner& runner, const Workspace& workspace,
                          const SavedBuild& build) {
  const BuildStore store(workspace);
  const Python python = python_for(runner, workspace, build);
  if (!runner.skips("link the saved build's files into " + store.view(build).string()))
    make_view(store, build, python.site_packages);
  for (const std::string& line : build.describe_hot()) runner.done(line);
  return store.view(build);
}

}  // namespace jaxstack
