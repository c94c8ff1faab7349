#include "triage/reproducer.h"

namespace jaxstack {
namespace {

// The work is runtime/triage/isolate.py's, since it needs the wheel's own MLIR.
Json run_isolation(const Isolation& request, const fs::path& folder) {
  TrialRunner& trials = request.verdicts.trials();
  Json answer = load_state(folder / "done.json", 1).value_or(Json());
  if (!answer.is_null()) return answer;
  const auto replayer = [&](const Subject& subject) -> Json {
    Variables variables = {{"PYTHONPATH", trials.runner().variables().get("PYTHONPATH")},
                           {"JAXSTACK_SAVED_BUILD", ""}};
    for (const auto& [name, value] : trials.command(subject, {}).env) variables[name] = value;
    return {{"python", trials.ready(subject).python}, {"variables", variables}};
  };
  Json references = Json::array();
  for (const Subject& reference : request.references) references.push_back(replayer(reference));
  const std::string output =
      read_text(request.recorded.log()) +
      (request.recorded.modules.back().is_finished
           ? ""
           : read_text(request.recorded.modules.back().folder / "passes.log"));
  fs::remove_all(folder);
  write_file(folder / "request.json",
             to_text({{"bad", replayer(request.bad)},
                      {"references", references},
                      {"trial", request.recorded.folder},
                      {"good_trial",
                       request.recorded_good == nullptr ? "" : request.recorded_good->folder},
                      {"status", request.recorded.failure.status},
                      {"output", output},
                      {"is_timed", request.verdicts.is_numeric()},
                      {"limit", trials.time_limit()},
                      {"shrink_seconds", request.shrink_seconds}}),
             0600);
  Command command =
      trials.command(request.bad, {trials.ready(request.bad).python, trials.script("isolate.py")});
  command.cwd = folder;
  command.kept_open.clear();
  const int status = trials.run_helper(command, folder / "output.log",
                                       request.shrink_seconds + 600 + 12 * trials.time_limit());
  fs::remove(folder / "request.json");
  if (status != 0) {
    Console::warn("the search for the module ended early: " +
                      Failure::read(status, read_text(folder / "output.log")).describe(),
                  "its output is in " + (folder / "output.log").string());
  }
  answer = Json::parse(read_file_if_present(folder / "answer.json").value_or("{}"));
  save_state(folder / "done.json", 1, answer);
  return answer;
}

// As a person would run it, with none of the machinery that made it.
bool reproduces(const Isolation& request, const fs::path& script, const std::string& kind,
                const Subject* reference) {
  TrialRunner& trials = request.verdicts.trials();
  const fs::path log = script.parent_path().string() + ".log";
  const auto status = [&](const Subject& subject) {
    return trials.run_helper(trials.command(subject, {trials.ready(subject).python, "-B", script}),
                             log, trials.time_limit() * (kind == "timeout" ? 1 : 4));
  };
  if (reference != nullptr && status(*reference) != 0) return false;
  const int ended = status(request.bad);
  if (kind == "crash" || kind == "timeout") return ended == request.recorded.failure.status;
  return ended == 1 && contains(read_text(log), "AssertionError") == (kind != "error");
}

// An earlier one may have been worked on.
fs::path free_reproducer_folder(const fs::path& parent) {
  fs::path folder = parent / "reproducer";
  for (int number = 2; fs::exists(folder); ++number)
    folder = parent / fmt::format("reproducer-{}", number);
  return folder;
}

CompiledModule module_in_folder(const Trial& trial, const std::string& name) {
  return *std::ranges::find(trial.modules, name, [](const CompiledModule& each) {
    return each.folder.filename().string();
  });
}

}  // namespace

std::optional<FaultyModule> isolate(const Isolation& request) {
  if (request.recorded.modules.empty()) return std::nullopt;
  TrialRunner& trials = request.verdicts.trials();
  const fs::path work = trials.place("isolation");
  const Json answer = run_isolation(request, work);
  if (!answer.contains("module")) return std::nullopt;
  FaultyModule found = {
      module_in_folder(request.recorded, answer.at("module")), {}, answer.at("kind")};
  if (answer.contains("twin"))
    found.twin = module_in_folder(*request.recorded_good, answer.at("twin"));
  const int at = answer.value("reference", -1);
  const Subject* reference =
      at < 0 ? nullptr : &request.references.at(static_cast<std::size_t>(at));
  if (reference != nullptr) found.reference = reference->name();
  found.operations_before = answer.at("whole").at("operations");
  for (const char* form : {"shrunk", "whole"}) {
    if (!answer.contains(form) ||
        !reproduces(request, work / form / "reproduce.py", found.kind, reference))
      continue;
    const fs::path folder = free_reproducer_folder(trials.settings().folder);
    fs::copy(work / form, folder);
    found.script = folder / "reproduce.py";
    found.operations = answer.at(form).at("operations");
    found.has_own_data = answer.at(form).at("has_own_data");
    break;
  }
  return found;
}

}  // namespace jaxstack
