#include "cli/trial_options.h"

namespace jaxstack {
namespace {

Json measures_json(const std::vector<Measure>& measures) {
  Json all = Json::object();
  for (const auto& [key, ratio] : measures) {
    all[key] = {{"a", ratio.a},     {"b", ratio.b},       {"ratio", ratio.value},
                {"low", ratio.low}, {"high", ratio.high}, {"different", ratio.is_different}};
  }
  return all;
}

Json comparison_json(const BuildComparison& comparison) {
  Json result = {{"a", outcome_json(comparison.a)},
                 {"b", outcome_json(comparison.b)},
                 {"different", comparison.is_different()},
                 {"flaky", !comparison.unsteady.empty()},
                 {"modules", modules_json(comparison.modules)},
                 {"measures", measures_json(comparison.measures)},
                 {"passes", measures_json(comparison.passes)}};
  result["a"]["name"] = comparison.name_a;
  result["b"]["name"] = comparison.name_b;
  return result;
}

Exit run_compare(const Invocation& call) {
  const TrialSettings settings = read_trial_settings(call, "compare");
  const std::vector sides = {read_subject(call, call.one("a")), read_subject(call, call.one("b"))};
  const int pairs = call.count("--runs", 10, 0);
  if (pairs == 1)
    throw usage_error("one run gives no interval", "give --runs 2 or more, or 0 to time nothing");
  if (skips_trials(call, settings, sides)) return Exit::done;
  TrialRunner trials(call.runner(), settings, key_of_trials(call, sides));
  const BuildComparison comparison = compare(trials, sides[0], sides[1], pairs);
  const auto report = [&](Audience audience) {
    return comparison_report(comparison, settings.argv, audience);
  };
  if (!call.has("--json")) Console::result("  " + trim(report(Audience::terminal).as_text()));
  finish_reports(call, trials, fmt::format("{} beside {}", comparison.name_a, comparison.name_b),
                 comparison_json(comparison), report);
  return call.has("--check") && (comparison.is_different() || !comparison.unsteady.empty())
             ? Exit::failed
             : Exit::done;
}

}  // namespace

Subcommand compare_command() {
  const Options own = {
      {.name = "a",
       .value = "A",
       .help = "A release, a saved build, a Python, `workspace` or `installed`, perhaps followed "
               "by XLA flags",
       .required = true},
      {.name = "b", .value = "B", .help = "The same", .required = true},
      {"--runs", "N", "Timed runs of each; 10 by default"},
      {"--metric", "NAME", "Also compare the number that CMD prints as NAME=VALUE"},
      {"--check", "", "Exit with 1 if they differ"}};
  return {"compare", "Show how two builds differ in outcome, compiled code, time and memory",
          all_options({own, trial_options("compare")}), run_compare};
}

}  // namespace jaxstack
