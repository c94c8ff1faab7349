#include "cli/command.h"
#include "scaffold/kit_update.h"

namespace jaxstack {
namespace {

Exit run_kit_update(const Invocation& call) {
  const Workspace workspace = call.workspace();
  const auto lock = workspace.lock(call.runner());
  const Strings kinds = {"added", "replaced", "merged", "conflict", "removed"};
  Json files = Json::array();
  Strings conflicts;
  for (const KitChange& change : update_kit(call.runner(), workspace.root)) {
    const std::string& kind = kinds.at(static_cast<std::size_t>(change.kind));
    files.push_back({{"path", change.path}, {"change", kind}});
    if (!call.has("--json")) Console::result(fmt::format("{:<9} {}", kind, change.path));
    if (change.kind == KitChange::Kind::conflict) conflicts.push_back(change.path);
  }
  if (call.has("--json")) {
    Console::result(to_text({{"files", files}}));
  } else if (files.empty()) {
    Console::result("The kit is up to date.");
  }
  call.runner().perform([&] {
    if (!conflicts.empty())
      throw Error(
          "your changes conflict with the kit's in " + summarize(conflicts),
          "both are in the file, between `<<<<<<< yours` and `>>>>>>> kit`; keep what you need");
  });
  return Exit::done;
}

}  // namespace

Subcommand kit_command() {
  return {"kit",
          "Bring a project's copy of the kit up to date",
          {},
          nullptr,
          {{"update",
            "Take this release's kit, and keep your changes of it",
            {json_option(), dry_run_option()},
            run_kit_update}}};
}

}  // namespace jaxstack
