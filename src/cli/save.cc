#include "cli/command.h"
#include "install/environment.h"
#include "install/saved_builds.h"
#include "install/switch_build.h"

namespace jaxstack {
namespace {

Json describe_saved(const BuildStore& store, const std::string& name) {
  try {
    const SavedBuild build = store.load(name);
    Json sources = Json::object();
    Json hot = Json::array();
    Json prebuilt;
    for (const auto& wheel : build.wheels) {
      if (prebuilt.is_null()) prebuilt = published_base_json(wheel.second.receipt.provenance);
      for (const Json& library : hot_libraries_json(wheel.second.receipt.provenance))
        hot.push_back(library);
      for (const SourceState& source : wheel.second.receipt.provenance.sources)
        sources[source.name] = {{"commit", source.commit},
                                {"uncommitted", keys_of(source.changes)}};
    }
    return {{"name", name},
            {"saved_at", build.saved_at},
            {"bytes", build.size()},
            {"wheels", keys_of(build.wheels)},
            {"sources", sources},
            {"hot", hot},
            {"prebuilt", prebuilt},
            {"profile", build.wheels.begin()->second.receipt.provenance.variant.profile}};
  } catch (const Error& error) {
    return {{"name", name}, {"problem", error.what()}};
  }
}

void list_saved(const Invocation& call, const BuildStore& store) {
  Json all = Json::array();
  for (const std::string& name : store.names()) all.push_back(describe_saved(store, name));
  if (call.has("--json")) return Console::result(to_text({{"builds", all}}));
  if (all.empty()) call.runner().console().note("No build is saved.");
  for (const Json& build : all) {
    Strings sources;
    const Json states = build.value("sources", Json::object());
    for (const auto& source : states.items()) {
      sources.push_back(fmt::format("{} {}{}", source.key(),
                                    source.value().value("commit", "").substr(0, 9),
                                    source.value().at("uncommitted").empty() ? "" : "+"));
    }
    Console::result(fmt::format(
        "{:<16} {}", build.value("name", ""),
        build.value("problem", fmt::format("{}  {:>6.1f} MB  {}  {}", build.value("saved_at", ""),
                                           build.value("bytes", 0.0) / 1e6,
                                           build.value("profile", ""), join(sources, ", ")))));
    if (build.contains("problem")) continue;
    for (const std::string& line : store.load(build.at("name")).describe_hot())
      Console::result("  " + line);
  }
}

Exit run_save(const Invocation& call) {
  const Strings modes = {"name", "--list", "--delete"};
  if (std::count_if(modes.begin(), modes.end(),
                    [&](const std::string& mode) { return call.has(mode); }) != 1)
    throw usage_error("`save` takes one of a name, --list and --delete",
                      "for example: jaxstack save before");
  const Runner& runner = call.runner();
  const Workspace workspace = call.workspace();
  const BuildStore store(workspace);
  if (call.has("--list")) {
    list_saved(call, store);
    return Exit::done;
  }
  const auto lock = workspace.lock(runner);
  if (call.has("--delete")) {
    store.remove(runner, call.one("--delete"));
    return Exit::done;
  }
  const std::optional<Python> python = Environment(runner, workspace).find();
  if (!python) throw Error("nothing has been built here yet", "run `jaxstack refresh` first");
  const auto environment_lock = Environment(runner, workspace).lock();
  const SavedBuild build = store.save(runner, *python, call.one("name"), call.has("--force"));
  runner.done(
      fmt::format("Saved the installed {} as {}", join(keys_of(build.wheels), ", "), build.name));
  for (const std::string& line : build.describe_hot()) runner.done("  " + line);
  return Exit::done;
}

Exit run_switch(const Invocation& call) {
  const std::size_t written = switch_build(call.runner(), call.workspace(), call.one("name"));
  call.runner().done(
      fmt::format("Switched to {}, by {} files. `jaxstack run --no-refresh` runs it; a refresh "
                  "returns to your sources.",
                  call.one("name"), written));
  return Exit::done;
}

}  // namespace

Subcommand save_command() {
  return {"save",
          "Keep the installed wheels under a name",
          {{"name", "NAME", "The name"},
           {"--list", "", "List the saved builds"},
           {"--delete", "NAME", "Remove one"},
           {"--force", "", "Replace another build of that name"},
           json_option(),
           dry_run_option()},
          run_save};
}

Subcommand switch_command() {
  return {"switch",
          "Install a saved build, without Bazel",
          {{.name = "name", .value = "NAME", .help = "Its name, or `previous`", .required = true},
           dry_run_option()},
          run_switch};
}

}  // namespace jaxstack
