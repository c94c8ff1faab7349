#include "bazel/dist_folder.h"
#include "cli/command.h"
#include "hot/folders.h"
#include "install/environment.h"
#include "install/inspection.h"
#include "prebuilt/pristine.h"

namespace jaxstack {
namespace {

void remove_from_dist(const Runner& runner, const Workspace& workspace, const WheelRecipe& wheel) {
  for (const DistFolder& dist : DistFolder::all(workspace)) {
    std::vector<fs::path> files = dist.files_of(wheel.name);
    std::erase_if(files,
                  [&](const fs::path& file) { return runner.skips("remove " + file.string()); });
    if (!files.empty()) dist.remove(wheel.name);
    for (const fs::path& file : files)
      runner.console().note("Removed " + relative_inside(file, workspace.root));
  }
}

// So that going back to a released jaxlib leaves `status` content.
void forget_if_displaced(const Runner& runner, const Workspace& workspace,
                         const WheelRecipe& wheel) {
  const Receipts receipts(workspace);
  const std::optional<Receipt> receipt =
      wheel.is_default ? std::nullopt : receipts.load(wheel.name);
  if (!receipt) return;
  const fs::path site_packages =
      Environment(runner, workspace).find().value_or(Python()).site_packages;
  const State state = inspect(receipts, wheel, receipt, site_packages).installed.state();
  if ((state == State::replaced || state == State::missing) &&
      !runner.skips("forget the receipt of " + wheel.name))
    receipts.forget(wheel.name);
}

Exit run_clean(const Invocation& call) {
  const Workspace workspace = call.workspace();
  const Strings names = call.all("wheel");
  workspace.recipe.select(names);
  const auto lock = workspace.lock(call.runner());
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (!names.empty() && !contains(names, wheel.name)) continue;
    remove_from_dist(call.runner(), workspace, wheel);
    forget_if_displaced(call.runner(), workspace, wheel);
  }
  if (const fs::path unused = pristine_root(workspace);
      names.empty() && !workspace.settings.prebuilt.is_on() && fs::exists(unused) &&
      !call.runner().skips("remove " + unused.string()))
    fs::remove_all(unused);
  if (const std::uint64_t bytes = names.empty() ? HotFolders(workspace).remove(call.runner()) : 0)
    call.runner().done(fmt::format("Removed {:.0f} MB of the hot path's headers and objects",
                                   static_cast<double>(bytes) / 1e6));
  return Exit::done;
}

}  // namespace

Subcommand clean_command() {
  Option wheels = wheels_operand();
  wheels.help = "The recipe's wheels; by default, all";
  return {"clean",
          "Remove the built wheels from dist/, and the hot path's files",
          {wheels, dry_run_option()},
          run_clean};
}

}  // namespace jaxstack
