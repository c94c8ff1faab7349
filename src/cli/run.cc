#include "bazel/typed_words.h"
#include "cli/command.h"
#include "cli/refresh_output.h"
#include "install/environment.h"
#include "loop/debugger.h"
#include "loop/refresh_warnings.h"
#include "loop/watch.h"
#include "prebuilt/published.h"
#include "sources/checkouts.h"

namespace jaxstack {
namespace {

Strings child_command(const Invocation& call, const std::string& name) {
  if (call.has("command")) return call.all("command");
  throw usage_error(fmt::format("`{}` needs a command", name),
                    fmt::format("for example: jaxstack {} -- python script.py", name));
}

std::optional<Build> release_to_launch(const Invocation& call) {
  if (call.has("--backend") && !call.has("--jax"))
    throw usage_error(
        "--backend chooses the plugin of a published release, and none is named",
        "add --jax VERSION, or change the workspace with `jaxstack develop --backend`");
  return chosen_release(call);
}

DebugRequest debug_request(const Invocation& call, const std::string& debugger) {
  if (!call.runner().variables().find_program(debugger)) {
    throw usage_error(fmt::format("cannot find the debugger `{}`", debugger),
                      "install it, or name another with --debugger");
  }
  return {debugger, child_command(call, "debug"), call.all("--break"), call.all("--ex"),
          call.has("--batch")};
}

Exit run_run(const Invocation& call) {
  const Strings argv = child_command(call, "run");
  const Runner& runner = call.runner();
  const std::optional<Build> release = release_to_launch(call);
  const auto workspace = release ? std::nullopt : std::optional(call.workspace());
  if (call.must_watch())
    return watch(runner, workspace ? &*workspace : nullptr, argv, call.restart());
  const ReadyBuild build =
      (workspace ? chosen_build(call, *workspace, usual_goal(*workspace)) : release.value())
          .make_ready(runner, argv);
  call.restart().wait_for_quiet();
  runner.exec(build.command(argv));
  return Exit::done;
}

bool names_target(const Inherited& variables, const std::string& word) {
  return !variables.find_program(word) &&
         (looks_like_label(word) || matches_any({"*:*", "*.cc"}, word));
}

Exit debug_target(const Invocation& call, const Workspace& workspace, const DebugRequest& request) {
  if (call.has("--no-refresh"))
    throw usage_error("--no-refresh has no effect with a target, which is always built",
                      "leave it out");
  Strings words = request.argv;
  if (!contains(words, "--")) words.insert(words.begin() + 1, "--");
  const TargetOutcome built = call_for_targets(call.runner(), workspace, {"run", words});
  if (built.script)
    call.runner().exec(target_under_debugger(call.runner(), workspace, request, built));
  call.runner().skips("start it under " + workspace.settings.debugger);
  return static_cast<Exit>(built.status);
}

// The edited files and those of the breakpoints get lines, and are not optimised unless the user
// has set that.
ReadyBuild build_with_lines(const Invocation& call, const Workspace& workspace,
                            const DebugRequest& request) {
  const Origin origin = {Origin::Kind::command, "`jaxstack debug`"};
  SettingValues flags;
  Strings files = workspace.settings.hot.debug_files;
  for (const std::string& place : request.breakpoints)
    files.push_back(place.substr(0, place.find(':')));
  flags["hot.debug"] = {true, origin};
  flags["hot.debug_files"] = {files, origin};
  const bool is_chosen = !workspace.settings.values.at("hot.optimize").origin.is_default();
  if (!is_chosen) flags["hot.optimize"] = {false, origin};
  try {
    return chosen_build(call, workspace.with(flags), Goal::hot)
        .make_ready(call.runner(), request.argv);
  } catch (const NeedsOwnBuild& refusal) {
    if (is_chosen) throw;
    // Such code calls inline functions that a release has only in their callers.
    call.runner().console().note(
        fmt::format("Optimising, so variables may be missing. Without that, {}", refusal.what()));
    flags.erase("hot.optimize");
    return chosen_build(call, workspace.with(flags), Goal::hot)
        .make_ready(call.runner(), request.argv);
  }
}

Exit run_debug(const Invocation& call) {
  if (const std::optional<Build> release = release_to_launch(call)) {
    const DebugRequest request =
        debug_request(call, call.has("--debugger") ? call.one("--debugger") : "gdb");
    call.runner().exec(under_debugger(call.runner(), nullptr,
                                      release->make_ready(call.runner(), request.argv), request));
    return Exit::done;
  }
  const Workspace usual = find_workspace_of_checkout(fs::current_path(), call.settings());
  const Settings& settings = usual.settings;
  const DebugRequest request = debug_request(call, settings.debugger);
  const bool is_target = names_target(settings.variables, request.argv[0]);
  if (is_target && call.has("--hot"))
    throw usage_error("--hot has no effect with a target, which Bazel builds", "leave it out");
  const bool is_grafted = !is_target && (settings.prebuilt.is_on() || call.has("--hot"));
  const bool needs_profile = !is_grafted && !settings.flags.contains("profile") &&
                             settings.profiles.at(settings.profile).debug_flags.empty();
  const Workspace workspace =
      needs_profile
          ? usual.with({{"profile", {"debug", {Origin::Kind::command, "`jaxstack debug`"}}}})
          : usual;
  if (is_target) return debug_target(call, workspace, request);
  const ReadyBuild build =
      is_grafted
          ? build_with_lines(call, workspace, request)
          : chosen_build(call, workspace, Goal::refresh).make_ready(call.runner(), request.argv);
  if (call.has("--no-refresh")) warn_of_hot_libraries(workspace);
  call.runner().exec(under_debugger(call.runner(), &workspace, build, request));
  return Exit::done;
}

std::vector<Option> launch_options() {
  return all_options(
      {{{.name = "command", .value = "CMD", .help = "The command, after `--`", .many = true},
        {"--no-refresh", "", "Run what is installed"},
        profile_option(),
        debug_paths_option(),
        set_option(),
        dry_run_option(),
        jax_option(),
        release_backend_option()},
       package_options()});
}

}  // namespace

Subcommand run_command() {
  std::vector<Option> options =
      all_options({launch_options(), {hot_option(), no_hot_option(), watch_option()}});
  options.push_back({"--saved", "NAME", "Run against a saved build, and change nothing"});
  return {"run", "Refresh, then run a command in the environment", options, run_run};
}

Subcommand debug_command() {
  std::vector<Option> options = launch_options();
  options.insert(options.end(),
                 {{.name = "--break",
                   .value = "PLACE",
                   .help = "Run until this function or FILE:LINE",
                   .many = true},
                  {.name = "--ex",
                   .value = "TEXT",
                   .help = "Then give the debugger this command",
                   .many = true},
                  {"--hot", "",
                   "Give lines only to the edited files and those of --break, with no debug build"},
                  {"--batch", "", "Leave after those; print the stack of a crash, and fail"},
                  {"--debugger", "EXE", "gdb, rocgdb, cuda-gdb or lldb", "debug.debugger"}});
  return {"debug", "Refresh with debug information, then debug a command or a Bazel target",
          options, run_debug};
}

}  // namespace jaxstack
