#include "cli/refresh_output.h"
#include "cli/test_output.h"
#include "install/environment.h"
#include "loop/build.h"
#include "loop/watch.h"
#include "testing/report_files.h"
#include "testing/shards.h"
#include "testing/workspace_tests.h"

namespace jaxstack {
namespace {

// Beyond this, descriptors run out before anything is gained.
constexpr int kMostWorkers = 256;

TestRequest read_test_flags(const Invocation& call) {
  TestRequest request;
  request.python.cwd = fs::current_path();
  request.pytest_arguments = call.all("path");
  append(request.pytest_arguments, call.all("passed"));
  request.devices = {call.one("--backend"), call.count("--jobs", 0),
                     call.count("--workers-per-gpu", 0), call.count("--gpu-count", 0)};
  if (std::max(request.devices.jobs, request.devices.workers_per_gpu) > kMostWorkers) {
    throw usage_error(fmt::format("there can be at most {} workers", kMostWorkers),
                      "lower --jobs or --workers-per-gpu");
  }
  if (request.devices.backend.empty() && call.runner().variables().get("JAX_PLATFORMS") == "cpu")
    request.devices.backend = "cpu";
  request.timeout = call.seconds("--timeout", 900);
  request.reruns = call.count("--reruns", 0, 0);
  request.last_failed = call.has("--last-failed");
  request.resume = call.has("--resume");
  request.compile_cache = call.has("--compile-cache");
  request.junit = call.one("--junit");
  Selection& selection = request.selection;
  selection.filters = split(call.one("--test-filter"), ",");
  if (call.has("--shard")) selection.shard = Shard::parse(call.one("--shard"));
  if (call.has("--durations"))
    selection.shared_durations = Durations::of(TestReport::load(call.one("--durations")));
  for (const std::string& file :
       call.has("--ignore-skipfile") ? Strings() : call.all("--skip-list"))
    selection.skipped.add(read_file(file), file);
  for (const std::string& file : call.all("--multi-gpu-list"))
    selection.multi_gpu.add(read_file(file), file);
  // The shards of a Slurm array share a folder.
  const std::string usual =
      call.has("--shard")
          ? fmt::format("logs/shard-{}-of-{}", selection.shard.index, selection.shard.count)
          : "logs";
  request.folder =
      resolve_path(fs::current_path(), call.has("--report-dir") ? call.one("--report-dir") : usual);
  request.known_failures = call.has("--report-dir") ? request.folder : fs::current_path() / "logs";
  return request;
}

bool names_tests(const Invocation& call) {
  const Strings passed = call.all("passed");
  return call.has("path") || contains(passed, "--pyargs") ||
         (!passed.empty() && !passed[0].starts_with('-'));
}

void use_workspace(const Invocation& call, TestRequest& request) {
  const Runner& runner = call.runner();
  const Workspace workspace = call.workspace();
  if (request.devices.backend.empty()) request.devices.backend = workspace.settings.backend;
  add_recipe_lists(workspace, !call.has("--ignore-skipfile"), request.devices.backend != "cpu",
                   request.selection);
  if (!call.has("--python")) {
    const ReadyBuild build =
        chosen_build(call, workspace, usual_goal(workspace)).make_ready(runner);
    const auto lock = workspace.lock(runner);
    Environment(runner, workspace).require("tests", workspace.recipe.test_requirements);
    request.python = {{build.python}, request.python.cwd, build.command({}).env};
    request.receipts = describe_receipts(runner, workspace);
    request.debugger = {"jaxstack", "debug", "--no-refresh", "--", "python"};
  }
  if (!names_tests(call) || call.has("--suite"))
    choose_suite(workspace, call.one("--suite"), request);
}

Exit run_test(const Invocation& call) {
  TestRequest request = read_test_flags(call);
  if (call.must_watch()) {
    const auto workspace = !call.has("--jax") && Workspace::find_root(fs::current_path())
                               ? std::optional(call.workspace())
                               : std::nullopt;
    return watch(call.runner(), workspace ? &*workspace : nullptr, call.all("path"),
                 call.restart());
  }
  // Now, since this run may write over it.
  const auto old =
      call.has("--compare") ? std::optional(TestReport::load(call.one("--compare"))) : std::nullopt;
  if (call.has("--merge")) {
    const Strings paths = call.all("path");
    if (paths.empty())
      throw usage_error("--merge needs the shards' reports",
                        "for example: jaxstack test --merge logs/shard-*");
    const std::vector<fs::path> shards(paths.begin(), paths.end());
    if (call.runner().skips("write the reports into " + request.folder.string())) {
      merge_shards(shards, {});
      return Exit::done;
    }
    make_ignored_folder(request.folder);
    // It lasts for as long as it is open.
    const auto spool = std::make_shared<const File>(File::create(request.folder / ".spool", 0600));
    fs::remove(spool->path());
    TestReport report = merge_shards(shards, spool);
    KnownFailures(request.folder, call.runner().console())
        .settle(report, Collected::from_results(report), false);
    write_report_files(report, request.folder, request.junit);
    return show_test_report(call, report, old, request.folder);
  }
  if (const auto release = chosen_release(call, {"pytest"})) {
    const ReadyBuild build = release->make_ready(call.runner());
    request.python = {{build.python}, request.python.cwd, build.command({}).env};
    if (request.devices.backend.empty()) request.devices.backend = "cpu";
    request.debugger = {"jaxstack", "debug", "--with", "pytest"};
    for (const char* flag : {"--jax", "--backend", "--with", "--requirements"}) {
      for (const std::string& value : call.all(flag)) append(request.debugger, {flag, value});
    }
    append(request.debugger, {"--", "python"});
  } else if (Workspace::find_root(fs::current_path())) {
    use_workspace(call, request);
  } else if (call.has("--suite")) {
    throw usage_error("--suite names a part of a recipe, and this is no workspace",
                      "name the tests by their path");
  } else if (call.has("--set")) {
    throw usage_error("--set changes a workspace's setting, and this is no workspace",
                      "leave it out");
  }
  if (request.python.argv.empty())
    request.python.argv = {choose_python(call.runner().variables(), call.one("--python"))};
  call.restart().wait_for_quiet();
  const TestReport report = run_tests(call.runner(), request);
  return call.runner().obtain(Exit::done,
                              [&] { return show_test_report(call, report, old, request.folder); });
}

}  // namespace

Subcommand test_command() {
  return {
      "test",
      "Run pytest on every GPU or core, and survive crashes and hangs",
      {{.name = "path",
        .value = "PATH",
        .help = "Files, folders or tests; by default, the recipe's",
        .many = true},
       {"passed", "ARG...", "After `--`: arguments for pytest"},
       {"--suite", "NAME", "One of the recipe's suites, such as jax or plugin"},
       python_option(),
       jax_option(),
       package_options()[0],
       package_options()[1],
       {"--no-refresh", "", "Test what is installed"},
       hot_option(),
       no_hot_option(),
       watch_option(),
       profile_option(),
       set_option(),
       {.name = "--backend",
        .value = "NAME",
        .help = "Insist on cpu, cuda or rocm",
        .choices = backend_choices()},
       {.name = "--jobs", .value = "N", .help = "Workers in all", .aliases = "-j,-p,--parallel"},
       {"--workers-per-gpu", "N", "By default, what cores and memory allow"},
       {.name = "--gpu-count",
        .value = "N",
        .help = "Use at most this many GPUs",
        .aliases = "--max-gpus"},
       {"--timeout", "SECONDS", "For each test; 900 by default, 0 for none"},
       {"--reruns", "N", "Try a test that fails, crashes or hangs this many more times"},
       {"--compile-cache", "", "Share JAX's compiled programs between workers and runs"},
       {"--last-failed", "", "Run only what has failed, and not passed since"},
       {"--resume", "", "Run what an interrupted run did not"},
       {"--test-filter", "LIST", "Only the files with one of these in their name"},
       {.name = "--skip-list", .value = "FILE", .help = "Tests to leave out", .many = true},
       {.name = "--ignore-skipfile",
        .value = "",
        .help = "Leave none out",
        .aliases = "-s,--ignore_skipfile"},
       {.name = "--multi-gpu-list",
        .value = "FILE",
        .help = "Tests to run afterwards, alone",
        .many = true},
       {.name = "--continue-on-fail",
        .value = "",
        .help = "Always so; `-- -x` stops at a failure",
        .aliases = "-c,--continue_on_fail"},
       {"--shard", "I/N", "Run one of N parts"},
       {"--durations", "REPORT", "Balance by this report's times"},
       {"--merge", "", "Run nothing, and merge the reports at each PATH"},
       {"--compare", "REPORT", "List new failures, fixes and slowdowns"},
       {"--report-dir", "DIR", "By default, logs"},
       {"--junit", "FILE", "Where the JUnit XML goes"},
       json_option(),
       dry_run_option()},
      run_test};
}

}  // namespace jaxstack
