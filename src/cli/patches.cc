#include "cli/command.h"
#include "sources/patch_export.h"
#include "sources/pin_trial.h"

namespace jaxstack {
namespace {

// Shows what would stop a build of each pin, and returns the same as JSON.
Json show_pin_trials(const Invocation& call, const Workspace& workspace) {
  const Strings names = call.all("source");
  Json problems = Json::array();
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!names.empty() && !contains(names, source.name)) continue;
    // What a dry run prints would spoil the JSON.
    const PinTrial trial =
        try_pin(call.has("--json") && call.has("--dry-run") ? Runner::rehearsal() : call.runner(),
                workspace, source);
    if (!trial.untried.empty())
      Console::warn(
          fmt::format("the pin of {} was not tried in full: {}", source.name, trial.untried));
    for (const auto& [kind, problem, cure] : trial.obstacles) {
      problems.push_back(
          {{"source", source.name}, {"kind", kind}, {"problem", problem}, {"cure", cure}});
      Console::report(
          Error(fmt::format("Bazel cannot build the pin of {}: {}", source.name, problem), cure));
    }
  }
  return problems;
}

Exit show_patches(const Invocation& call, const Workspace& workspace,
                  const std::vector<PatchSeries>& all) {
  Json result = Json::array();
  bool complete = true;
  for (const PatchSeries& series : all) {
    if (!call.has("--json")) {
      Console::result(fmt::format("{} ({}){}", Console::styled(Style::bold, series.source().name),
                                  series.checkout().string(),
                                  series.patches().empty() ? ": no patches are listed" : ""));
    }
    for (const ListedPatch& patch : series.patches()) {
      const bool absent =
          patch.state == PatchState::missing || patch.state == PatchState::conflicting;
      complete = complete && !absent;
      result.push_back({{"source", series.source().name},
                        {"name", patch.name},
                        {"file", patch.file},
                        {"state", name_of(patch.state)},
                        {"conflict", patch.conflict.empty() ? Json() : Json(patch.conflict)}});
      if (call.has("--json")) continue;
      Console::result(fmt::format("  {} {}{}",
                                  Console::styled(absent ? Style::red : Style::green,
                                                  fmt::format("{:<11}", name_of(patch.state))),
                                  patch.name,
                                  patch.conflict.empty() ? "" : " (" + patch.conflict + ")"));
    }
  }
  const Json problems = call.has("--check") ? show_pin_trials(call, workspace) : Json::array();
  complete = complete && problems.empty();
  if (call.has("--json"))
    Console::result(to_text({{"patches", result}, {"pin_problems", problems}}));
  if (all.empty())
    call.runner().console().note(
        "No pinned source has a checkout, so Bazel applies the patches itself.");
  return call.has("--check") && !complete ? Exit::failed : Exit::done;
}

void refuse_conflicts(const PatchSeries& series) {
  Strings conflicts;
  for (const ListedPatch& patch : series.patches()) {
    if (patch.state == PatchState::conflicting)
      conflicts.push_back(fmt::format("{} ({})", patch.name, patch.conflict));
  }
  if (conflicts.empty()) return;
  throw Error(
      fmt::format("nothing was changed, because these do not apply to {}: {}", series.source().name,
                  join(conflicts, ", ")),
      fmt::format(
          "rework them, or pass over them with `jaxstack config --set sources.{}.skip_patches={}`",
          series.source().name, join(series.names_in(PatchState::conflicting), ",")));
}

Exit change_patches(const Invocation& call, bool apply) {
  const Runner& runner = call.runner();
  const Workspace workspace = call.workspace();
  const auto lock = workspace.lock(runner);
  finish_patching(runner, workspace);
  const std::vector<PatchSeries> all = PatchSeries::of(runner, workspace, call.all("source"));
  std::vector<FileTree> wanted;
  for (const PatchSeries& series : all) {
    if (apply) refuse_conflicts(series);
    wanted.push_back(apply ? series.with_missing() : series.without_applied());
  }
  write_all(all, wanted);
  for (const PatchSeries& series : all) {
    Strings names;
    for (const ListedPatch& patch : series.patches()) {
      if (patch.is_partial || patch.state == (apply ? PatchState::missing : PatchState::applied))
        names.push_back(patch.name);
    }
    runner.done(fmt::format(
        "{}: {}", series.source().name,
        names.empty() ? "nothing to do" : (apply ? "applied " : "reverted ") + join(names, ", ")));
    if (const Strings stuck = series.names_in(PatchState::conflicting); !stuck.empty()) {
      Console::warn(fmt::format("these conflict with {}, so nothing of them was taken out: {}",
                                series.source().name, join(stuck, ", ")),
                    "if you applied one and edited around it, take its lines out by hand");
    }
  }
  return Exit::done;
}

Exit patches_status(const Invocation& call) {
  const Workspace workspace = call.workspace();
  const Strings names = call.all("source");
  // A source without a checkout still has a pin to try.
  Strings present = names;
  std::erase_if(present, [&](const std::string& name) {
    return call.has("--check") &&
           !fs::is_directory(
               workspace.settings.sources.at(workspace.recipe.source(name).name).path);
  });
  const std::vector<PatchSeries> all = present.empty() && !names.empty()
                                           ? std::vector<PatchSeries>()
                                           : PatchSeries::of(call.runner(), workspace, present);
  for (const SourceRecipe& source : workspace.recipe.sources) {
    const std::string text = pin_disagreement(workspace, source);
    if (!text.empty() && (names.empty() || contains(names, source.name)))
      Console::warn(text, pin_disagreement_hint(source));
  }
  for (const PatchSeries& series : all) warn_of_patch_commands(series);
  return show_patches(call, workspace, all);
}

Exit patches_export(const Invocation& call) {
  const Runner& runner = call.runner();
  const Workspace workspace = call.workspace();
  const auto lock = workspace.lock(runner);
  const std::vector<PatchSeries> all = PatchSeries::of(runner, workspace, call.all("source"));
  if (all.size() != 1)
    throw usage_error("`patches export` needs one source",
                      "for example: jaxstack patches export xla");
  const fs::path file =
      export_patch(runner, workspace, all[0], call.one("--since"), call.one("--name"));
  runner.result(file.string());
  return Exit::done;
}

}  // namespace

Subcommand patches_command() {
  const Option sources = {.name = "source",
                          .value = "SOURCE",
                          .help = "By default, each that has a checkout",
                          .many = true};
  const Options changing = {sources, dry_run_option()};
  return {
      "patches",
      "Show, apply, revert or export the patches that a stack carries",
      {},
      nullptr,
      {{"status",
        "Show which of the listed patches each checkout has",
        {sources,
         {"--check", "", "Also try each pin; exit with 1 if it or a patch would fail"},
         json_option(),
         dry_run_option()},
        patches_status},
       {"apply", "Apply the patches that a checkout lacks", changing,
        [](const Invocation& call) { return change_patches(call, true); }},
       {"revert", "Take the applied patches out again", changing,
        [](const Invocation& call) { return change_patches(call, false); }},
       {"export", "Turn a checkout's own commits into a listed patch",
        all_options(
            {changing,
             {{"--since", "REV", "The commit before the first; by default, the last published one"},
              {"--name", "TEXT", "For the file's name; by default, the last commit's subject"}}}),
        patches_export}}};
}

}  // namespace jaxstack
