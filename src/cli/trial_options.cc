#include "cli/trial_options.h"

#include "cli/refresh_output.h"
#include "host/memory.h"
#include "install/saved_builds.h"
#include "tools/python.h"
#include "util/hash.h"
#include "util/secrets.h"
#include "util/timings.h"
#include "wheel/version.h"

namespace jaxstack {

Options trial_options(const std::string& command) {
  return all_options(
      {{{"passed", "CMD...", "After `--`: the command"}, release_backend_option()},
       package_options(),
       {{"--timeout", "SECONDS", "A run that takes longer has failed; 600 by default"},
        {"--memory", "MB", "So has one that needs more; by default, most of the machine's"},
        {"--report-dir", "DIR", "By default, jaxstack-" + command},
        {"--share-data", "", "Keep the program's messages and constants in the Markdown"},
        {"--restart", "", "Forget the runs of an interrupted " + command},
        json_option(),
        dry_run_option()}});
}

Subject read_subject(const Invocation& call, const std::string& text) {
  const std::size_t dashes = std::min(text.find(" --"), text.size());
  const std::string name = trim(text.substr(0, dashes));
  const std::string flags = trim(text.substr(dashes));
  const bool has_workspace = Workspace::find_root(fs::current_path()).has_value();
  if (const std::string version = release_named(name); !version.empty())
    return {Build::release(jax_release(call, version)), version, flags};
  if (name == "workspace")
    return {chosen_build(call, call.workspace(), usual_goal(call.workspace())), "", flags};
  if (name == "installed" && has_workspace)
    return {Build::installed(call.workspace()).named("what is installed"), "", flags};
  if (name == "installed") return {Build::of_python(call.python()), "", flags};
  if (has_workspace && contains(BuildStore(call.workspace()).names(), name))
    return {Build::saved(call.workspace(), name), "", flags};
  if (contains(name, "/") || name.starts_with("python") ||
      fs::exists(fs::path(name) / "bin/python"))
    return {Build::of_python(choose_python(call.runner().variables(), name)), "", flags};
  throw usage_error(fmt::format("`{}` names no build", name),
                    "give a release such as 0.6.2, a Python's path, a saved build's name, "
                    "`workspace` or `installed`");
}

TrialSettings read_trial_settings(const Invocation& call, const std::string& command) {
  if (!call.has("passed")) {
    throw usage_error(fmt::format("`{}` needs a command", command),
                      "put it last, as in `-- python repro.py`");
  }
  const double timeout = call.seconds("--timeout", 600);
  return {
      .argv = call.all("passed"),
      .folder = resolve_path(fs::current_path(), call.has("--report-dir") ? call.one("--report-dir")
                                                                          : "jaxstack-" + command),
      .metric = trim(replace_all(call.one("--metric"), "=", "")),
      .match = call.one("--match"),
      .timeout = timeout > 0 ? timeout : 1e7,
      .memory = 1e6 * call.count("--memory", 0),
      .jobs = call.count("--jobs", std::min(affordable_cores(), 8))};
}

std::string key_of_trials(const Invocation& call, const std::vector<Subject>& subjects) {
  Json key = {JAXSTACK_VERSION, fs::current_path(), call.restart().arguments};
  Strings files = call.all("passed");
  append(files, call.all("--requirements"));
  for (const std::string& word : Strings(files)) {
    // A script's own modules lie beside it.
    if (!word.ends_with(".py")) continue;
    for (const fs::path& file :
         glob_paths(escape_pattern(fs::absolute(word).parent_path()) + "/*.py"))
      files.push_back(file);
  }
  for (const std::string& file : files) key.push_back(file_signature(file));
  for (const auto& [name, value] : call.runner().variables().all()) {
    if (matches_any({"JAX_*", "XLA_*", "PYTHON*", "*_VISIBLE_DEVICES", "PIP_*", "UV_*"}, name))
      key.push_back({name, value});
  }
  for (const Subject& subject : subjects) {
    if (!subject.release.empty()) continue;
    // Any other build may have changed meanwhile.
    const ReadyBuild build = subject.build.make_ready(call.runner());
    key.push_back({build.saved_files, build.provenances});
    for (const fs::path& record : glob_paths(
             escape_pattern(Python::describe(build.python).site_packages) + "/*.dist-info/RECORD"))
      key.push_back(file_signature(record));
  }
  if (call.has("--restart")) key.push_back(wall_clock());
  return sha256(to_line(key));
}

bool skips_trials(const Invocation& call, const TrialSettings& settings,
                  const std::vector<Subject>& subjects) {
  const Runner& runner = call.runner();
  if (!runner.skips("run the command many times, and write the reports into " +
                    settings.folder.string()))
    return false;
  for (const Subject& subject : subjects) {
    Command command = subject.build.make_ready(runner, settings.argv).command(settings.argv);
    if (!subject.flags.empty()) command.env["XLA_FLAGS"] = subject.flags;
    runner.run(command);
  }
  return true;
}

Json outcome_json(const Trial& trial) {
  return {
      {"passed", trial.passed()},
      {"status",
       trial.unusable.empty() && trial.failure.status >= 0 ? Json(trial.failure.status) : Json()},
      {"reason", trial.describe()},
      {"log", trial.unusable.empty() ? Json(trial.log()) : Json()}};
}

Json modules_json(const std::vector<ModuleComparison>& modules) {
  Json all = Json::array();
  for (const ModuleComparison& module : modules) {
    const auto pass = [](const std::string& name) { return name.empty() ? Json() : Json(name); };
    Json entry = {{"name", module.name},
                  {"a", module.a ? Json(module.a->folder) : Json()},
                  {"b", module.b ? Json(module.b->folder) : Json()},
                  {"first_pass", {{"a", pass(module.pass_of_a)}, {"b", pass(module.pass_of_b)}}},
                  {"diffs", Json::object()}};
    for (const Layer layer : kDumpedLayers) {
      entry[name_of(layer)] =
          name_of(module.a && module.b ? module.layers.at(layer) : Sameness::absent);
      if (module.differs(layer)) entry["diffs"][name_of(layer)] = module.diffs.at(layer);
    }
    all.push_back(entry);
  }
  return all;
}

void finish_reports(const Invocation& call, const TrialRunner& trials, const std::string& title,
                    Json result, const std::function<Document(Audience)>& report) {
  const fs::path& folder = trials.settings().folder;
  write_reports(folder, title, report,
                call.has("--share-data") ? Audience::terminal : Audience::others);
  result.update(
      {{"version", 1}, {"page", folder / "report.html"}, {"markdown", folder / "report.md"}});
  write_file(folder / "report.json", hide_secrets(to_text(result)) + "\n");
  trials.finish();
  if (call.has("--json")) Console::result(to_text(result));
  const std::string place = relative_inside(folder, fs::current_path());
  call.runner().console().note(
      fmt::format("\nAfter {0} runs: {1}/report.html, and {1}/report.md to paste into an issue",
                  trials.count(), place));
}

}  // namespace jaxstack
