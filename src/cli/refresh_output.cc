#include "cli/refresh_output.h"

#include "wheel/version.h"

namespace jaxstack {
namespace {

// In the order in which they happen, with the total last.
std::vector<std::pair<std::string, double>> phases_of(const RefreshReport& report) {
  std::vector<std::pair<std::string, double>> phases;
  double total = 0;
  for (const char* name : {"wait", "setup", "compile", "link", "bazel", "pack", "install"}) {
    const auto found = report.seconds.find(name);
    if (!report.hot && contains(Strings{"compile", "link"}, name)) continue;
    total += phases.emplace_back(name, found == report.seconds.end() ? 0 : found->second).second;
  }
  phases.emplace_back("total", total);
  return phases;
}

}  // namespace

void show_refresh(const Runner& runner, const Workspace& workspace, const RefreshReport& report) {
  if (report.wheels.empty())
    return runner.done("The environment is ready; no wheel is built unless you name it.");
  for (const WheelOutcome& outcome : report.wheels) runner.done(outcome.describe(workspace));
  Strings parts;
  const auto phases = phases_of(report);
  for (const auto& [name, seconds] : phases) {
    if (name != "total" && seconds >= 0.005)
      parts.push_back(fmt::format("{} {:.2f}", name, seconds));
  }
  runner.done(fmt::format("Done in {:.2f} s ({})", phases.back().second, join(parts, ", ")));
}

Json refresh_json(const RefreshReport& report) {
  Json result = {{"wheels", Json::array()}};
  for (const WheelOutcome& outcome : report.wheels) {
    const std::string reason = outcome.reason.describe();
    result["wheels"].push_back({{"name", outcome.wheel},
                                {"action", name_of(outcome.action)},
                                {"reason", reason.empty() ? Json() : Json(reason)},
                                {"replaced", outcome.replaced},
                                {"file", outcome.file.empty() ? Json() : Json(outcome.file)}});
  }
  if (report.hot) {
    result["hot"] = {{"way", name_of(report.hot->way)},
                     {"reason", report.hot->reason},
                     {"files", report.hot->files}};
  }
  for (const auto& [name, seconds] : phases_of(report)) result["seconds"][name] = seconds;
  return result;
}

Option release_backend_option() {
  return {.name = "--backend",
          .value = "NAME",
          .help = "Which plugin a published release gets: cpu, cuda or rocm",
          .choices = backend_choices()};
}

JaxRelease jax_release(const Invocation& call, const std::string& version) {
  if (release_named(version).empty())
    throw usage_error(fmt::format("`{}` is no version of JAX", version), "give one such as 0.6.2");
  return {release_named(version), call.has("--backend") ? call.one("--backend") : "cpu",
          call.all("--with"), call.all("--requirements")};
}

std::optional<Build> chosen_release(const Invocation& call, const Strings& packages) {
  for (const char* flag : {"--with", "--requirements"}) {
    if (call.has(flag) && !call.has("--jax"))
      throw usage_error(fmt::format("{} adds to a published release, and none is named", flag),
                        "add --jax VERSION, or leave it out");
  }
  if (!call.has("--jax")) return std::nullopt;
  for (const char* flag : {"--saved", "--no-refresh", "--hot", "--python", "--profile",
                           "--debug-paths", "--set", "--suite"}) {
    if (call.has(flag))
      throw usage_error(fmt::format("{} has no effect with --jax", flag), "leave out one of them");
  }
  JaxRelease request = jax_release(call, call.one("--jax"));
  append(request.packages, packages);
  return Build::release(request);
}

Build chosen_build(const Invocation& call, const Workspace& workspace, Goal goal) {
  if (call.has("--saved")) return Build::saved(workspace, call.one("--saved"));
  if (call.has("--no-refresh")) return Build::installed(workspace);
  return Build::refreshed(workspace, goal, [&call, workspace](const RefreshReport& report) {
    show_refresh(call.runner(), workspace, report);
  });
}

}  // namespace jaxstack
