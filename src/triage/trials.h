#pragma once

#include <mutex>
#include <variant>

#include "bisect/failure.h"
#include "loop/build.h"

namespace jaxstack {

// A build with some XLA flags: what one trial runs against.
struct Subject {
  Build build;
  std::string release = {};  // Its version, if it is a published one.
  std::string flags = {};

  std::string name() const { return trim(build.name() + " " + flags); }
  Subject with(const std::string& more) const { return {build, release, trim(flags + " " + more)}; }
};

// What a trial keeps of each module that it compiles. Each has what those before it have.
enum class Recording : std::uint8_t { nothing, passes, dumps, calls };

// A module that a trial gave to XLA.
struct CompiledModule {
  std::string name;
  fs::path folder;
  bool is_finished = false;
};

// One run of the command.
struct Trial {
  fs::path folder;
  std::string unusable = {};  // Why the command could not be started; empty if it was.
  Failure failure = {};
  double seconds = 0;
  double compile_seconds = 0;
  double run_seconds = 0;  // After JAX was imported, and outside the compiler.
  double peak_bytes = 0;
  std::optional<double> metric = {};
  bool has_match = false;
  bool lacks_memory = false;
  bool is_inside_call = false;  // Whether it ended in a recorded call.
  std::string jax_version = {};
  std::string jax_commit = {};
  std::string platform = {};
  std::vector<CompiledModule> modules = {};

  bool passed() const { return unusable.empty() && failure.status == 0; }
  fs::path log() const { return folder / "output.log"; }
  // "it passed", or how it failed. Messages may hold the program's data.
  std::string describe(bool with_messages = true) const;
};

// The last number that follows `NAME=` in a program's output.
std::optional<double> read_metric(std::string_view output, const std::string& name);

struct TrialSettings {
  Strings argv;
  fs::path folder;  // For the reports, and below it the trials.
  std::string metric = {};
  std::string match = {};
  double timeout = 600;
  double memory = 0;  // In bytes; 0 for a share of the machine's.
  int jobs = 1;
};

// Runs the command against subjects, with JAX's caches off and within limits. Each result is kept
// on the disk, so asking again runs nothing, even after an interrupt.
class TrialRunner {
 public:
  // Goes on from the folder's unfinished trials if they have this `key`, and otherwise drops them.
  TrialRunner(const Runner& runner, TrialSettings settings, const std::string& key);

  const Runner& runner() const { return runner_; }
  const TrialSettings& settings() const { return settings_; }
  // How many times the command has run, before an interrupt too.
  std::size_t count() const { return results_.size(); }
  void limit_time(double seconds) { limit_ = std::min(settings_.timeout, seconds); }
  double time_limit() const { return limit_; }

  // The subject's nth run.
  const Trial& run(const Subject& subject, int nth = 0, Recording recording = Recording::nothing);
  // The first run of each, side by side.
  void run_together(const std::vector<Subject>& subjects);
  // Throws if the build cannot be had.
  const ReadyBuild& ready(const Subject& subject);
  // What a program needs to run against the subject, with no cache.
  Command command(const Subject& subject, const Strings& argv);
  // Runs another program within the limit of memory, and returns its status.
  int run_helper(const Command& command, const fs::path& log, double seconds) const;
  // One of the files of runtime/triage.
  fs::path script(const std::string& name) const { return folder_ / "scripts" / name; }
  fs::path place(const std::string& name) const { return folder_ / name; }
  // The next start in this folder begins anew.
  void finish() const;

 private:
  Trial read(const Subject& subject, const fs::path& folder, const Json& ending);

  const Runner& runner_;
  TrialSettings settings_;
  fs::path folder_;
  std::optional<FileLock> lock_;
  double limit_;
  std::recursive_mutex mutex_;
  std::map<std::string, std::variant<ReadyBuild, Error>> builds_;
  std::map<std::string, Trial> results_;
};

}  // namespace jaxstack
