#include "bisect/bisection.h"
#include "cli/command.h"
#include "loop/prepare_prebuilt.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SuspectCommit, source, commit, author, date, subject, is_merge,
                                   is_lost)

namespace {

Point without_carried(Point point) {
  for (auto& entry : point) entry.second = Revision::parse(entry.second).commit;
  return point;
}

Json steps_json(const std::vector<Step>& steps) {
  Json all = Json::array();
  for (const Step& step : steps) {
    const std::string jaxlib = step.packages.version_of("jaxlib");
    Json& json = all.emplace_back(Json{{"commits", without_carried(step.commits)},
                                       {"verdict", name_of(step.verdict)},
                                       {"reason", step.reason},
                                       {"runs", step.runs},
                                       {"log", step.log},
                                       {"jaxlib", jaxlib.empty() ? Json() : Json(jaxlib)},
                                       {"packages", step.packages.published},
                                       {"built", step.packages.built}});
    if (!step.held.empty()) json["held"] = step.held;
    for (const auto& [source, text] : step.commits) {
      const std::string carried = Revision::parse(text).carried;
      if (!carried.empty()) json["carried"][source] = carried;
    }
  }
  return all;
}

Json bisection_json(const Bisection& result) {
  Json suspects = result.suspects;
  if (suspects.size() == 1) suspects[0]["conflicts"] = result.conflicts;
  Json changed = Json::object();
  for (const VersionChange& change : result.changed_packages) {
    changed[change.name] = {{"good", change.good.empty() ? Json() : Json(change.good)},
                            {"bad", change.bad.empty() ? Json() : Json(change.bad)}};
  }
  Json unbuilt = Json::object();
  for (const UnbuiltCode& code : result.unbuilt) unbuilt[code.package] = code.differences;
  return {{"culprit", result.has_culprit() ? suspects[0] : Json()},
          {"suspects", suspects},
          {"flaky", result.is_flaky},
          {"cause", result.is_flaky || result.cause == FaultCause::unknown ? "unknown"
                    : result.cause == FaultCause::release                  ? "release"
                                                                           : "commits"},
          {"changed_packages", changed},
          {"unbuilt", unbuilt},
          {"later_failures", result.later_failures},
          {"merged_by", result.merged_by},
          {"last_good", without_carried(result.last_good)},
          {"first_bad", without_carried(result.first_bad)},
          {"steps", steps_json(result.steps)},
          {"confirmations", steps_json(result.confirmations)}};
}

void show_commits(const std::vector<SuspectCommit>& commits) {
  for (const SuspectCommit& commit : commits) {
    Console::result(fmt::format("  {} {} {} ({})", commit.source,
                                Console::styled(Style::bold, commit.commit), commit.subject,
                                commit.author));
  }
}

void show_flaky(const Bisection& result) {
  const Step& again = result.confirmations.back();
  Console::result(fmt::format(
      "The command is flaky, so no commit is blamed: a step that was {} is now {}. See {}.\n{}",
      result.confirmations.size() == 1 ? "bad" : "good", name_of(again.verdict), again.log,
      again.verdict == Judgement::skip && again.failure.status != 0
          ? "If the fault itself shows in several ways, pass --match TEXT or --any-failure."
          : "If the fault itself comes and goes, pass --repeat N."));
}

std::string bisection_headline(const Bisection& result) {
  const std::string wheels = join(result.published_wheels, " and ");
  if (result.cause == FaultCause::release) {
    return fmt::format(
        "The fault comes with another published {}, so no commit is blamed. The steps take it from "
        "here on:",
        wheels);
  }
  if (result.cause == FaultCause::unknown) {
    return fmt::format(
        "The fault comes either with another published {} or with the following, and neither "
        "runs without the other:",
        wheels);
  }
  if (!result.has_culprit())
    return "Skipped steps leave these commits, of which one is the first bad one:";
  return result.suspects[0].is_lost
             ? "The bad end lacks this commit of the good end, and passes with it:"
             : "The first bad commit, with a good step before it:";
}

void show_bisection(const Bisection& result) {
  if (result.is_flaky) return show_flaky(result);
  Console::result(bisection_headline(result));
  show_commits(result.suspects);
  if (!result.conflicts.empty())
    Console::result("From there on, the good end's own changes conflict and were left out of " +
                    summarize(result.conflicts) + ".");
  if (result.has_culprit() && result.suspects[0].is_merge && !result.suspects[0].is_lost)
    Console::result("It is a merge, and no test showed the fault in the branch that it merges.");
  if (!result.merged_by.empty()) Console::result("It came in with:");
  show_commits(result.merged_by);
  if (!result.changed_packages.empty()) Console::result("These published packages change there:");
  for (const VersionChange& change : result.changed_packages)
    Console::result("  " + change.describe());
  if (result.cause != FaultCause::commits) {
    Console::result(
        fmt::format("To find the commit, pass `--build {}`, which builds it at each step.",
                    join(result.published_wheels, " --build ")));
  }
  if (!result.later_failures.empty())
    Console::result("The bad end has more failures, which began later: " +
                    summarize(result.later_failures, 2));
  if (result.other_failures.empty()) return;
  Console::result("Steps among them fail in another way than the bad end:");
  for (const std::string& failure : result.other_failures) Console::result("  " + failure);
  Console::result("If that is the same fault, pass --match TEXT or --any-failure.");
}

Exit run_bisect(const Invocation& call) {
  if (!call.has("command"))
    throw usage_error("`bisect` needs a command",
                      "for example: jaxstack bisect --good v1 --bad HEAD -- python repro.py");
  if (call.has("--match") && call.has("--any-failure"))
    throw usage_error("--match and --any-failure contradict each other", "leave out one");
  const Workspace workspace = call.workspace();
  refuse_if_prebuilt(workspace, "each step of `jaxstack bisect`");
  BisectRequest request = {.good = call.one("--good"),
                           .bad = call.one("--bad"),
                           .argv = call.all("command"),
                           .repeat = call.count("--repeat", 1),
                           .timeout = call.seconds("--timeout", 0),
                           .restart = call.has("--restart"),
                           .confirm = call.count("--confirm", BisectRequest().confirm, 0),
                           .wheels = call.all("--build"),
                           .requirements = call.all("--with")};
  if (call.has("--match") || call.has("--any-failure")) request.match = call.one("--match");
  const std::optional<Bisection> result = bisect(call.runner(), workspace, request);
  if (!result) return Exit::done;
  if (call.has("--json")) {
    Console::result(to_text(bisection_json(*result)));
  } else {
    show_bisection(*result);
  }
  call.runner().console().note("Each step's log is in " +
                               relative_inside(workspace.state() / "bisect", fs::current_path()));
  return result->has_culprit() ? Exit::done : Exit::failed;
}

}  // namespace

Subcommand bisect_command() {
  return {
      "bisect",
      "Find the commit, in any source, that makes a command fail",
      {{.name = "command", .value = "CMD", .help = "The test, after `--`", .many = true},
       {.name = "--good",
        .value = "REV",
        .help = "A revision, SOURCE:REV,... or a saved build",
        .required = true},
       {.name = "--bad", .value = "REV", .help = "The same", .required = true},
       {"--repeat", "N", "A step is good only if this many runs pass"},
       {"--confirm", "N", "Test each side of the culprit this often again; by default, 5"},
       {"--timeout", "SECONDS", "A run that takes longer has failed"},
       {"--match", "TEXT", "A failure is the fault if it prints this, like the bad end's or not"},
       {"--any-failure", "", "Every failure is the fault"},
       {.name = "--build",
        .value = "WHEEL",
        .help = "Build this too at each step, such as jaxlib",
        .many = true},
       {.name = "--with",
        .value = "REQUIREMENT",
        .help = "Install this too at each step",
        .many = true},
       {"--restart", "", "Forget an interrupted bisection"},
       profile_option(),
       json_option(),
       dry_run_option()},
      run_bisect};
}

}  // namespace jaxstack
