#include "testing/test_run.h"

#include <future>

#include "host/gpus.h"
#include "testing/devices.h"
#include "testing/pending_report.h"
#include "testing/pytest_outputs.h"
#include "testing/report_files.h"
#include "testing/shards.h"
#include "testing/worker_pool.h"
#include "tools/jax_backend.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/scratch.h"
#include "util/secrets.h"
#include "util/timings.h"
#include "workspace/workspace.h"

namespace jaxstack {
namespace {

// Starts JAX on each GPU and has it compute, while the workers start. A suite would otherwise pass
// on the CPU, which JAX falls back to.
class GpuCheck {
 public:
  // It keeps files in `folder`.
  GpuCheck(const Inherited& variables, const Devices& devices, const Command& python,
           const fs::path& folder);

  // Waits until JAX is up on each, and throws if it is not. Returns "GPU 0: NVIDIA H100" for each.
  Strings wait_for_backends() const;
  // Waits for the end. Says what went wrong on the first GPU that failed; "" if none did.
  std::string failure() const;

 private:
  struct Check {
    int gpu;
    fs::path early_answer;  // The backend's name, and on a second line the device's.
    std::shared_future<JaxBackend> result;
  };

  std::string backend_;
  std::vector<Check> checks_;
};

GpuCheck::GpuCheck(const Inherited& variables, const Devices& devices, const Command& python,
                   const fs::path& folder)
    : backend_(devices.backend) {
  for (const Gpu& gpu : devices.gpus) {
    const fs::path early_answer = folder / fmt::format("gpu-{}", checks_.size());
    Variables env = pinned_to(variables, backend_, {gpu});
    env.insert(python.env.begin(), python.env.end());
    env["JAXSTACK_BACKEND_FILE"] = early_answer;
    checks_.push_back({gpu.index, early_answer,
                       std::async(std::launch::async, JaxBackend::start, python.argv[0], env)});
    // It must have left that GPU before a worker can have it.
    if (gpu.is_exclusive) checks_.back().result.wait();
  }
}

Strings GpuCheck::wait_for_backends() const {
  Strings descriptions;
  for (const Check& check : checks_) {
    while (!fs::exists(check.early_answer) &&
           check.result.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    }
    const Strings lines = split(read_file_if_present(check.early_answer).value_or(""), "\n");
    if (lines.size() != 2 || lines[0] != backend_)
      throw Error("no test was started, since " + failure(), kGpuHint);
    descriptions.push_back(fmt::format("GPU {}: {}", check.gpu, lines[1]));
  }
  return descriptions;
}

std::string GpuCheck::failure() const {
  for (const Check& check : checks_) {
    const JaxBackend& started = check.result.get();
    if (started.name == backend_ && started.error.empty()) continue;
    Strings lines = {started.error.empty() ? "it runs on `" + started.name + "`" : started.error};
    append(lines, started.messages);
    return fmt::format("JAX does not run on GPU {} with {}: {}", check.gpu, backend_,
                       join(lines, "\n  "));
  }
  return "";
}

// What --last-failed is to run; nothing stands for everything.
Failures choose_last_failures(const Console& console, const KnownFailures& known,
                              const fs::path& folder) {
  const auto everything = [&](const std::string& reason) {
    console.note(reason + ", so all are run.");
    return Failures();
  };
  if (!known.exists() || fs::exists(folder / "report.json")) {
    // What a run did not get to may fail too.
    // But as with `pytest --lf -x`, one failure is mended after the other.
    const Json last = TestReport::load(folder).run;
    if (!last.value("complete", true) && !last.value("stopped_at_failures", false))
      return everything("The last run did not test everything");
  }
  Failures failures = known.load();
  for (const KnownFailure& failure : failures) {
    if (failure.path.empty())
      return everything(fmt::format("No one test is to blame for `{}`", failure.id));
  }
  std::error_code ignored;
  std::erase_if(failures,
                [&](const KnownFailure& failure) { return !fs::exists(failure.path, ignored); });
  return failures.empty() ? everything("No test is known to fail") : failures;
}

// The tests' variables whose names match, as digests.
Variables digests_of_variables(const TestRequest& request, const Strings& patterns) {
  Variables variables = request.python.env;
  variables.insert(request.inherited.all().begin(), request.inherited.all().end());
  std::erase_if(variables, [&](const auto& entry) { return !matches_any(patterns, entry.first); });
  for (auto& entry : variables) entry.second = sha256(entry.second);
  return variables;
}

Strings each_through(Strings words, std::string (*change)(std::string_view)) {
  for (std::string& word : words) word = change(word);
  return words;
}

RunIdentity identify(const TestRequest& request, const Devices& devices) {
  const auto sealed = [](std::string_view word) { return seal_secrets(word); };
  const Selection& selection = request.selection;
  RunIdentity identity = {{{"arguments", each_through(request.pytest_arguments, sealed)},
                           {"folder", request.python.cwd},
                           {"shard", {selection.shard.index, selection.shard.count}},
                           {"filters", selection.filters},
                           {"last_failed", request.last_failed},
                           {"backend", devices.backend}},
                          {{"the Python has", request.python.argv[0]}}};
  for (const Json& receipt : request.receipts)
    identity.subject[fmt::format("the wheel {} has", receipt.value("wheel", ""))] = receipt;
  for (const auto& [name, digest] : digests_of_variables(
           request, {"JAX_*", "XLA_*", "PYTEST_ADDOPTS", "PYTHONPATH", "LD_PRELOAD"}))
    identity.subject[name + " has"] = digest;
  return identity;
}

// What all the shards of a run have in common, beside what their workers tell.
Json identify_shards(const TestRequest& request) {
  Json identity = {{"--last-failed", request.last_failed},
                   {"--reruns", request.reruns},
                   {"--timeout", request.timeout}};
  for (const Json& receipt : request.receipts)
    identity["the wheel " + receipt.value("wheel", "")] = receipt.value("libraries", "");
  // Without those that only fit a run to its machine.
  for (const auto& [name, digest] : digests_of_variables(
           request, {"JAX_*", "XLA_*", "PYTHONOPTIMIZE", "PYTHONWARNINGS", "!JAX_PLATFORMS",
                     "!JAX_COMPILATION_CACHE_DIR", "!JAX_ENABLE_*_XDIST", "!XLA_*CLIENT_*"}))
    identity["$" + name] = digest.substr(0, 16);
  return identity;
}

// Keeps the caches of the builds that were tested last.
void prune_compile_caches(const fs::path& parent) {
  constexpr std::size_t kBuildsKept = 4;
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> builds;
  for (const fs::path& build : list_directory(parent))
    builds.emplace(fs::last_write_time(build, ignored), build);
  std::size_t seen = 0;
  for (const auto& [used, build] : builds) {
    // A recent one may be another run's.
    if (++seen > kBuildsKept && used < fs::file_time_type::clock::now() - std::chrono::hours(24))
      fs::remove_all(build, ignored);
  }
}

// Runs a pool, and then again the tests whose failure may be the runner's doing.
void run_attempt(TestSession& session, Suite& suite, ResultLog& log, PoolPlan plan) {
  const auto awaits = [&](Retry retry) {
    return [&session, retry](const CollectedTest& test) {
      const auto found = session.retries.find(test.id);
      return found != session.retries.end() && found->second == retry;
    };
  };
  WorkerPool(session, suite, log, plan).run();
  if (!suite.is_listed()) return;
  plan.is_due = awaits(Retry::without_cache);
  plan.uses_cache = false;
  WorkerPool(session, suite, log, plan).run();
  // A process keeps the memory that it has once taken. A test that lacks it again stays for the
  // next round, unless it was its worker's first.
  plan = {.workers = {plan.workers[0]},
          .is_due = awaits(Retry::alone),
          .is_alone = true,
          .is_rerun = plan.is_rerun};
  for (std::size_t left = SIZE_MAX; session.retries.size() < left;) {
    left = session.retries.size();
    WorkerPool(session, suite, log, plan).run();
  }
}

// Runs the suite's tests, and then again those that failed.
void run_suite(TestSession& session, Suite& suite, ResultLog& log,
               const std::vector<WorkerSpec>& workers, bool shares_gpus) {
  const auto run = [&](const IsDue& is_due, bool is_rerun) {
    run_attempt(session, suite, log,
                {workers, is_due, shares_gpus, !session.compile_cache.empty(), false, is_rerun});
  };
  // --maxfail stops the run only for failures that the reruns leave.
  for (bool goes_on = true; goes_on;) {
    run([&](const CollectedTest& test) { return log.find(test.id) == nullptr; }, false);
    if (!suite.is_listed()) return;
    const bool was_cut_short = session.is_at_most_failures(log.failures());
    // Each further attempt is in new processes, since a GPU's errors outlast a test.
    for (int done = 1; done <= std::max(session.reruns, suite.most_reruns()); ++done) {
      const auto is_due = [&](const CollectedTest& test) {
        const TestResult* result = log.find(test.id);
        if (result == nullptr || !result->is_failure()) return false;
        // pytest-rerunfailures does its own reruns, unless it dies with the test.
        const int allowed = std::max(session.reruns, result->is_death() ? test.reruns : 0);
        return result->attempts <= std::min(done, allowed);
      };
      run(is_due, true);
    }
    goes_on = was_cut_short && !session.is_at_most_failures(log.failures());
  }
}

// Runs everything, and says in the report whether that was all.
void run_suites(TestSession& session, ResultLog& log, Selection selection, const Devices& devices,
                TestReport& report) {
  const bool has_several = devices.gpus.size() > 1;
  const bool shares_gpus = !devices.gpus.empty() && devices.workers.size() > devices.gpus.size();
  std::optional<Suite> suite;
  std::optional<Suite> multi_gpu;
  const auto run_first = [&] {
    suite.emplace(selection, has_several ? SuitePart::one_gpu : SuitePart::whole, log,
                  session.collected);
    run_suite(session, *suite, log, devices.workers, shares_gpus);
  };
  try {
    run_first();
    if (suite->is_empty() && session.avoided.empty() && !selection.only.empty()) {
      session.runner.console().note("None of these tests is known to fail, so all are run.");
      selection.only.clear();
      session.is_accepted = false;
      run_first();
    }
    if (has_several && suite->has_multi_gpu_tests()) {
      multi_gpu.emplace(selection, SuitePart::all_gpus, log, session.collected);
      run_suite(session, *multi_gpu, log, {devices.everything}, false);
    }
  } catch (const Error& error) {
    if (error.status() != Exit::interrupted) throw;
  }
  const bool is_complete =
      suite->is_complete() && !interrupted() && (!multi_gpu || multi_gpu->is_complete());
  report.run.update({{"complete", is_complete}, {"partition", suite->partition()}});
  if (session.is_shard && suite->is_listed()) {
    report.run["identity"][kCollectionFact] =
        suite->collection() + (multi_gpu ? multi_gpu->collection() : "");
  }
  // A test may be one that only the other part has.
  if (has_several && !is_complete) session.collected.is_exhaustive = false;
  if (session.is_accepted && !interrupted()) report.run["accepted_by_suite"] = true;
  if (session.is_at_most_failures(log.failures())) report.run["stopped_at_failures"] = true;
}

TestSession make_session(const Runner& runner, const TestRequest& request, const Devices& devices,
                         const fs::path& scratch) {
  return {.runner = runner,
          .python = request.python,
          .pytest_arguments = request.pytest_arguments,
          .folder = request.folder / "workers",
          .scratch = scratch,
          .timeout = request.timeout,
          .reruns = request.reruns,
          .workers = devices.workers.size(),
          .resumes = request.resume,
          .is_shard = request.selection.shard.count > 1,
          .keeps_jax_on_cpu = devices.backend == "cpu",
          .compile_cache = request.compile_cache ? user_cache_folder() / "compiled" : "",
          .debugger = request.debugger.empty()
                          ? Strings{"gdb", "-ex", "run", "--args", request.python.argv[0]}
                          : request.debugger};
}

// Shards must agree on the order of a set too.
std::string hash_seed(const TestRequest& request, const ResultLog& log) {
  const std::string given = request.inherited.get("PYTHONHASHSEED");
  if (!given.empty() && given != "random") return "";
  return request.selection.shard.count > 1 ? "1" : std::to_string(log.seed());
}

Json describe_run(const TestRequest& request, const Devices& devices) {
  return {{"backend", devices.backend},
          {"devices", Json::array()},
          {"workers", devices.workers.size()},
          {"python", request.python.argv[0]},
          {"arguments", each_through(request.pytest_arguments, hide_secrets)},
          {"receipts", request.receipts},
          {"started", static_cast<double>(wall_clock()) / 1e9},
          {"shard", {request.selection.shard.index, request.selection.shard.count}}};
}

}  // namespace

TestReport run_tests(const Runner& runner, TestRequest request) {
  runner.perform([&] {
    make_ignored_folder(request.known_failures);
    make_ignored_folder(request.folder);
  });
  const auto lock = runner.lock(request.folder / "workers/lock");
  const KnownFailures known(request.known_failures, runner.console());
  // A resumed run goes by the list that it started with.
  const KnownFailures started_with(request.folder / "workers", runner.console());
  const Failures due = !request.last_failed ? Failures()
                       : request.resume
                           ? started_with.load()
                           : choose_last_failures(runner.console(), known, request.folder);
  for (const KnownFailure& failure : due) request.selection.only[failure.path].insert(failure.name);
  const Devices devices = Devices::find(runner, request.python, request.devices);
  const ScratchFolder scratch;
  TestSession session = make_session(runner, request, devices, scratch.path());
  if (runner.skips("start these workers")) {
    for (std::size_t i = 0; i < devices.workers.size(); ++i)
      runner.run(session.worker_command(devices.workers[i], "worker", i, true));
    return {};
  }
  ResultLog log(runner.console(), session.journal(), identify(request, devices), request.resume);
  session.hash_seed = hash_seed(request, log);
  session.write_program();
  known.create();
  TestReport report = {describe_run(request, devices), {}};
  log.on_failure(
      [&](const TestResult& failure) { known.add(failure, session.collected, report.run); });
  PendingReport pending(request.folder, request.junit);
  const GpuCheck gpu_check(runner.variables(), devices, request.python, session.scratch);
  std::string tracked_files;
  const auto replace_old_run = [&] {
    if (request.last_failed) started_with.save(due);
    log.replace_old_run();
  };
  session.before_tests = [&] {
    replace_old_run();
    if (session.is_shard && session.setup)
      tracked_files = tracked_files_digest(runner, session.setup->root);
    if (request.junit.empty() && session.setup && !session.setup->junit.empty())
      pending.add_junit(request.junit = request.python.cwd / session.setup->junit);
    pending.confirm();
    const Strings descriptions = gpu_check.wait_for_backends();
    report.run["devices"] = descriptions;
    runner.console().note(fmt::format("Testing with {} workers on {}", devices.workers.size(),
                                      descriptions.empty() ? "the CPU" : join(descriptions, "; ")));
  };
  try {
    run_suites(session, log, request.selection, devices, report);
  } catch (const Error& error) {
    if (error.status() == Exit::usage) pending.withdraw();
    throw;
  }
  replace_old_run();
  pending.confirm();
  if (const std::string failure = interrupted() ? "" : gpu_check.failure(); !failure.empty())
    log.record({"start-up on the GPUs", "", "error", failure});

  const PytestSetup setup = session.setup.value_or(PytestSetup());
  if ((setup.has_reporter || session.controller) && !interrupted())
    report.plugin_summary = run_reporter(session, log);
  if (session.is_shard && session.setup && !interrupted()) {
    report.run["identity"].update(identify_shards(request));
    report.run["identity"].update(setup.identity);
    report.run["code"] = describe_code(log, setup);
    if (!tracked_files.empty()) report.run["code"]["the files in git"] = tracked_files;
  }
  report.run.update({{"root", setup.root}, {"seconds", log.now()}});
  report.tests = log.take_results();
  std::stable_sort(report.tests.begin(), report.tests.end(),
                   [](const TestResult& a, const TestResult& b) { return a.file < b.file; });
  const Settlement settlement = known.settle(report, session.collected, request.last_failed);
  write_report_files(report, request.folder, request.junit);
  update_last_failed(setup.last_failed, report, settlement.untried);
  if (session.setup && !interrupted()) Durations::record(setup.root, report, runner.console());
  if (request.compile_cache) prune_compile_caches(session.compile_cache);
  return report;
}

}  // namespace jaxstack
