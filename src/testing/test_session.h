#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "testing/controller.h"
#include "testing/devices.h"
#include "testing/known_failures.h"
#include "testing/retry.h"

namespace jaxstack {

// Two of pytest's exit statuses.
inline constexpr int kPytestUsageError = 4;
inline constexpr int kPytestFoundNoTests = 5;

// What pytest has made of its arguments, as the first worker tells it.
struct PytestSetup {
  fs::path root;
  std::size_t most_failures = 0;  // 0 for no limit.
  fs::path junit = {};
  fs::path last_failed = {};  // The file of `pytest --lf`; empty without a cache.
  bool has_reporter = false;  // Whether a plugin reports on the whole run.
  Strings import_path = {};
  Json identity = Json::object();  // For a shard: digests of the options and the packages.
  Strings options = {};            // Its arguments, without those that name tests.
};

// What all the pools of a run share.
struct TestSession {
  const Runner& runner;
  Command python;  // With the folder and the variables of the tests.
  Strings pytest_arguments;
  fs::path folder;  // For the workers' logs.
  // For their program and what they hand over. In the project, coverage would count that program.
  fs::path scratch;
  double timeout = 0;
  int reruns = 0;
  std::size_t workers = 1;  // In the largest pool.
  bool resumes = false;
  bool is_shard = false;
  bool keeps_jax_on_cpu = false;
  std::string hash_seed = {};   // Empty if the user has set one.
  fs::path compile_cache = {};  // Empty for none.
  Strings debugger = {};        // A command that runs the tests' Python under a debugger.
  // Called once, when pytest has accepted its arguments and before any test.
  std::function<void()> before_tests = {};

  std::optional<PytestSetup> setup = {};
  Collected collected = {};
  std::unique_ptr<Controller> controller = {};
  // Deaths before any test that --reruns has given another try, by id.
  std::map<std::string, TestResult> retried_starts = {};
  std::set<std::string> avoided = {};         // Files and folders whose import kills Python.
  std::map<std::string, Retry> retries = {};  // By test.
  int started_workers = 0;
  bool is_stopped = false;  // A test or a plugin has ended the run.
  bool is_accepted =
      false;  // The suite calls the run a success, although it is empty or cut short.

  // Whether that many failures reach pytest's --maxfail.
  bool is_at_most_failures(std::size_t failures) const {
    return setup && setup->most_failures > 0 && failures >= setup->most_failures;
  }
  // Puts the workers' program into `scratch`.
  void write_program() const;
  fs::path journal() const { return folder / "journal.jsonl"; }
  // The command of the worker in that place of its pool.
  Command worker_command(const WorkerSpec& spec, const std::string& name, std::size_t place,
                         bool uses_cache) const;
  Command controller_command() const;
  // The command that replays the journal to the plugins that report on the whole run.
  Command reporter_command() const;
};

}  // namespace jaxstack
