#include "cli/refresh_output.h"
#include "cli/trial_options.h"
#include "tools/python.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json commits_json(const CommitSearch& search) {
  Json suspects = Json::array();
  for (const RankedCommit& commit : search.suspects) {
    suspects.push_back({{"source", commit.source},
                        {"commit", commit.id},
                        {"subject", commit.subject},
                        {"reason", commit.reason},
                        {"revert", unless_empty(commit.revert)},
                        {"confirmed", commit.is_confirmed}});
  }
  Json ranges;
  for (const auto& [source, range] : search.ranges)
    ranges[source] = {{"good", range.first}, {"bad", range.second}};
  return {{"ranges", ranges},
          {"count", search.commits},
          {"suspects", suspects},
          {"bisect", search.bisect}};
}

Json triage_json(const Triage& triage) {
  const ReleaseHistory& history = triage.history;
  Json result = {{"last_good", unless_empty(history.last_good)},
                 {"first_bad", unless_empty(history.first_bad)},
                 {"fixed_in", unless_empty(history.fixed_in)},
                 {"undecided", history.undecided},
                 {"other_steps", Json::array()},
                 {"releases", Json::array()},
                 {"flaky", !triage.flaky.empty()},
                 {"layer", triage.layer.layer ? Json(name_of(*triage.layer.layer)) : Json()},
                 {"layer_reason", unless_empty(triage.layer.reason)},
                 {"modules", modules_json(triage.modules)},
                 {"cures", Json::array()},
                 {"module", triage.faulty ? Json(triage.faulty->module.name) : Json()},
                 {"reproducer", unless_empty(triage.faulty ? triage.faulty->script : "")},
                 {"commits", triage.commits ? commits_json(*triage.commits) : Json()},
                 {"runs", triage.runs},
                 {"runs_to_cures", triage.runs_to_cures},
                 {"seconds_to_cures", triage.seconds_to_cures}};
  for (const auto& [good, bad] : history.other_steps)
    result["other_steps"].push_back({{"last_good", good}, {"first_bad", bad}});
  for (const ReleaseOutcome& tried : history.tried) {
    Json& entry = result["releases"].emplace_back(outcome_json(tried.trial));
    entry.update({{"version", tried.version},
                  {"verdict", name_of(tried.judgement)},
                  {"values", tried.samples}});
  }
  for (const Cure& cure : triage.cures) {
    result["cures"].push_back({{"kind", name_of(cure.kind)},
                               {"xla_flags", cure.xla_flags},
                               {"names", cure.names},
                               {"works_on", cure.works_on},
                               {"values", cure.samples}});
  }
  return result;
}

// That of the plugin which is installed.
std::string installed_backend(const Invocation& call) {
  if (call.runner().variables().get("JAX_PLATFORMS") == "cpu") return "cpu";
  const fs::path site = Python::describe(call.python()).site_packages;
  for (const char* backend : {"rocm", "cuda"}) {
    if (!InstalledDistribution::find(site, fmt::format("jax?{}*?pjrt", backend)).empty())
      return backend;
  }
  return "cpu";
}

std::optional<Clones> read_clones(const Invocation& call) {
  if (!call.has("--clone") && !call.has("--jax-dir") && !call.has("--xla-dir")) return std::nullopt;
  const auto folder = [&](const char* flag) {
    if (!call.has(flag) && !call.has("--clone"))
      throw usage_error("ranking commits takes clones of both jax and XLA",
                        fmt::format("add {} DIR, or --clone to have it made", flag));
    fs::path path = call.has(flag) ? resolve_path(fs::current_path(), call.one(flag)) : "";
    if (call.has(flag) &&
        !(fs::is_directory(path) && call.runner().query({{"git", "rev-parse"}, path}).ok()))
      throw usage_error(fmt::format("{}: {} is no git repository", flag, path.string()),
                        "check the path, or use --clone");
    return path;
  };
  return Clones{folder("--jax-dir"), folder("--xla-dir"), call.count("--reverts", 3, 0)};
}

TriageRequest read_triage_request(const Invocation& call) {
  Strings criteria = {"--metric", "--slower", "--match", "--any-failure"};
  std::erase_if(criteria, [&](const std::string& flag) { return !call.has(flag); });
  if (criteria.size() > 1)
    throw usage_error(fmt::format("{} and {} contradict each other", criteria[0], criteria[1]),
                      "give one of them");
  using enum Criterion::Kind;
  TriageRequest request = {
      .good = std::nullopt,
      .bad = read_subject(call, call.has("--bad") ? call.one("--bad") : "installed"),
      .like = jax_release(call, "0.0"),
      .criterion = {call.has("--metric")   ? metric
                    : call.has("--slower") ? time
                                           : status,
                    call.has("--match") || call.has("--any-failure"), call.count("--repeat", 1)},
      .is_bad_installed = !call.has("--bad"),
      .shrink_seconds = call.seconds("--shrink", 60),
      .clones = read_clones(call)};
  if (request.is_bad_installed && !call.has("--backend"))
    request.like.backend = installed_backend(call);
  if (call.has("--good")) request.good = read_subject(call, call.one("--good"));
  if (request.good && !request.good->release.empty()) {
    JaxRelease release = request.like;
    release.version = request.good->release;
    request.good->build = Build::release(release);
  }
  return request;
}

Exit run_triage(const Invocation& call) {
  const TrialSettings settings = read_trial_settings(call, "triage");
  const TriageRequest request = read_triage_request(call);
  std::vector ends = {request.bad};
  if (request.good) ends.push_back(*request.good);
  if (skips_trials(call, settings, ends)) return Exit::done;
  TrialRunner trials(call.runner(), settings, key_of_trials(call, ends));
  const Triage result = triage(trials, request, [&](const Triage& so_far, Triage::Answer answer) {
    std::string text = triage_answer(so_far, answer).as_text();
    text.pop_back();
    if (call.has("--json"))
      call.runner().console().note(text);
    else
      Console::result(text);
  });
  finish_reports(call, trials, "Triage of " + result.bad, triage_json(result),
                 [&](Audience audience) { return triage_report(result, audience); });
  if (result.flaky.empty()) return Exit::done;
  throw Error(
      fmt::format(
          "the command is flaky: its verdict changes from run to run with {}, so nothing is blamed",
          result.flaky),
      result.measure.empty() ? "pass --repeat N, so that a build is good only if N runs pass"
                             : "measure more work in each run, or use a quieter machine");
}

}  // namespace

Subcommand triage_command() {
  const Options own = {
      {"--good", "VERSION",
       "A release on which CMD passes, or any build as for `compare`; by default, one is looked "
       "for"},
      {"--bad", "VERSION", "One on which it fails; by default, what is installed"},
      {"--metric", "NAME", "Judge by the number that CMD prints as NAME=VALUE; higher is worse"},
      {"--slower", "", "Judge by the time that CMD takes"},
      {"--match", "TEXT", "A failure is the fault if it prints this, like the bad end's or not"},
      {"--any-failure", "", "Every failure is the fault"},
      {"--repeat", "N", "A build is good only if this many runs pass"},
      {.name = "--jobs",
       .value = "N",
       .help = "Runs side by side, where they are not timed",
       .aliases = "-j"},
      {"--shrink", "SECONDS", "How long to shrink the reproducer; 60 by default"},
      {"--jax-dir", "DIR", "A clone of jax, for ranking the commits between the two releases"},
      {"--xla-dir", "DIR", "A clone of XLA, for the same"},
      {"--clone", "", "Make the clones that are not given"},
      {"--reverts", "N", "Graft and run the reverts of this many suspects; 3 by default"}};
  return {"triage", "Find the release, the pass and a reproducer of a regression, with no build",
          all_options({own, trial_options("triage")}), run_triage};
}

}  // namespace jaxstack
