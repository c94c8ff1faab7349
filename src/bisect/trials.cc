#include "bisect/trials.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "process/child_log.h"
#include "util/interrupt.h"
#include "util/timings.h"

namespace jaxstack {

NLOHMANN_JSON_SERIALIZE_ENUM(Judgement, {{Judgement::skip, "skip"},
                                         {Judgement::good, "good"},
                                         {Judgement::bad, "bad"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symptom, key, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, status, symptoms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepPackages, published, built)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, commits, held, log, verdict, reason, runs, failure,
                                   packages)

namespace {

// Version 1 has neither failures nor packages, so its verdicts are not taken over.
constexpr int kBisectVersion = 2;
constexpr int kCannotTell = 125;

// NOLINTNEXTLINE(bugprone-exception-escape): a null Json allocates nothing
struct BisectState {
  Json request;
  bool finished = false;
  std::vector<Step> steps;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BisectState, request, finished, steps)

// Its status, or Failure::kTimedOut. Nothing that it starts outlives it.
int run_limited(const Runner& runner, const Command& command, const File& log, double seconds) {
  lseek(log.descriptor(), 0, SEEK_END);
  const std::int64_t started = wall_clock();
  const pid_t subreaper = runner.start_under_subreaper(command, log, File::open("/dev/null"));
  bool is_late = false;
  int status = 0;
  while (waitpid(subreaper, &status, WNOHANG) == 0) {
    is_late = seconds > 0 && static_cast<double>(wall_clock() - started) / 1e9 > seconds;
    if (is_late || interrupted()) kill(subreaper, SIGTERM);
    usleep(10'000);
  }
  throw_if_interrupted();
  if (is_late) return Failure::kTimedOut;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// What has been written since the log had this size, or the end of that.
std::string logged_since(const File& log, std::uint64_t start) {
  constexpr std::uint64_t kMostBytes = 32 << 20;
  const File file = File::open(log.path());
  const std::uint64_t end = std::max(file.size(), start);
  std::string text(std::min(end - start, kMostBytes), '\0');
  file.read_at(end - text.size(), text.data(), text.size());
  return text;
}

// " (jaxlib 0.10.2)", with any published plugin.
std::string describe_native_packages(const StepPackages& packages) {
  Strings parts;
  if (packages.built.contains("jaxlib"))
    parts.push_back(fmt::format("jaxlib {}, built here", packages.built.at("jaxlib")));
  for (const auto& [name, version] : packages.published) {
    if (name == "jaxlib" || is_jax_plugin(name))
      parts.push_back(fmt::format("{} {}", name, version));
  }
  return parts.empty() ? "" : fmt::format(" ({})", join(parts, "; "));
}

}  // namespace

std::string describe_point(const Point& point) {
  Strings parts;
  for (const auto& [source, text] : point) {
    const Revision revision = Revision::parse(text);
    parts.push_back(source + ":" +
                    Revision{short_commit(revision.commit), short_commit(revision.carried)}.text());
  }
  return join(parts, ",");
}

Trials::Trials(const Runner& runner, const Workspace& workspace, const BisectRequest& request,
               BisectedCheckouts& checkouts, const Strings& wheels, const Point& good,
               const Point& bad)
    : runner_(runner),
      request_(request),
      checkouts_(checkouts),
      workbench_(runner, workspace, checkouts, {request.argv, wheels, request.requirements},
                 {good, bad}),
      folder_(workspace.state() / "bisect"),
      // Verdicts of another script, or under other settings, say nothing now.
      asked_(Json::parse(to_line({{"good", good},
                                  {"bad", bad},
                                  {"command", request.argv},
                                  {"repeat", request.repeat},
                                  {"timeout", request.timeout},
                                  {"match", request.match ? Json(*request.match) : Json()},
                                  {"digest", workbench_.digest()}}))) {
  const auto state = load_state_as<BisectState>(folder_ / "state.json", kBisectVersion);
  if (!request.restart && state && state->request == asked_ && !state->finished) {
    steps_ = state->steps;
    runner.console().note(
        fmt::format("Resuming after {} steps; --restart would begin again", steps_.size()));
    return;
  }
  fs::remove_all(folder_);
  save(false);
}

void Trials::save(bool is_finished) const {
  save_state(folder_ / "state.json", kBisectVersion, BisectState{asked_, is_finished, steps_});
}

Step Trials::start_step(const Point& point, const Strings& held, const File& log) {
  return {.commits = point,
          .held = held,
          .log = log.path(),
          .reason = workbench_.build(point, held, log)};
}

void Trials::report(const Step& step) const {
  runner_.console().note(fmt::format("  {}{}{}{}", name_of(step.verdict),
                                     describe_native_packages(step.packages),
                                     step.reason.empty() ? "" : ": ", step.reason));
}

Step Trials::judge(const Point& partial, const std::string& progress, const Strings& held) {
  const Point point = checkouts_.complete(partial);
  for (const Step& step : steps_) {
    if (step.commits == point && step.held == held) return step;
  }
  runner_.console().note(fmt::format("Step {} ({}): {}{}{}", steps_.size() + 1, progress,
                                     describe_point(point), held.empty() ? "" : " with ",
                                     join(held, " ")));
  const ChildLog log(folder_ / fmt::format("step-{:02}.log", steps_.size() + 1));
  Step step = start_step(point, held, log);
  if (step.reason.empty()) test(log, step);
  report(step);
  steps_.push_back(step);
  save(false);
  return step;
}

Step Trials::confirm(const Step& earlier) {
  const std::string_view wanted = name_of(earlier.verdict);
  runner_.console().note(
      fmt::format("Confirming that this is {}: {}", wanted, describe_point(earlier.commits)));
  const ChildLog log(folder_ / fmt::format("confirm-{}.log", wanted));
  Step step = start_step(earlier.commits, {}, log);
  // With --repeat the fault is known to come and go, and one more failure shows it.
  const bool may_pass = earlier.verdict == Judgement::bad && request_.repeat > 1;
  const int rounds = step.reason.empty() ? request_.confirm : 0;
  for (int round = 0; round < rounds; ++round) {
    test(log, step);
    if ((step.verdict == earlier.verdict) == may_pass) break;
  }
  report(step);
  return step;
}

void Trials::finish() {
  save(true);
  workbench_.remove();
}

// Leaves `failure` alone if the command passes or gives up.
Judgement Trials::run_once(const File& log, Failure& failure) const {
  const Command command = workbench_.start_run();
  log.write_at(log.size(), fmt::format("+ {}\n", command.display()));
  const std::uint64_t start = log.size();
  const int status = run_limited(runner_, command, log, request_.timeout);
  if (status == 0) return Judgement::good;
  if (status == kCannotTell) return Judgement::skip;
  const std::string output = logged_since(log, start);
  failure = Failure::read(status, output);
  if (request_.match) return contains(output, *request_.match) ? Judgement::bad : Judgement::skip;
  // A command that hides its output fails alike whatever is wrong.
  if (const Strings modules = workbench_.modules(); failure.symptoms.empty() && !modules.empty()) {
    Command probe = command;
    probe.argv = {"python", "-c", "import " + join(modules, ", ")};
    log.write_at(log.size(), fmt::format("+ {}\n", probe.display()));
    constexpr double kLongestImport = 120;
    if (run_limited(runner_, probe, log, kLongestImport) != 0)
      failure.symptoms.push_back({"import", "Python cannot import " + join(modules, ", ")});
  }
  return !wanted_ || wanted_->is_like(failure) ? Judgement::bad : Judgement::skip;
}

// One failure of the wanted kind among the repeats shows the fault.
void Trials::test(const File& log, Step& step) const {
  step.verdict = Judgement::good;
  step.failure = {};
  // As for `git bisect run`, but 128 + N is a crash.
  const auto must_stop = [&] {
    return step.failure.status == 128 || step.failure.status > 128 + SIGRTMAX;
  };
  for (int run = 1; run <= request_.repeat; ++run) {
    const Judgement verdict = run_once(log, step.failure);
    ++step.runs;
    if (verdict == Judgement::good) continue;
    step.verdict = verdict;
    if (verdict == Judgement::bad || step.failure.status == 0 || must_stop()) break;
  }
  workbench_.check_what_ran(log.path());
  if (must_stop()) {
    throw Error(fmt::format("the command ended with status {}, which stops a bisection; see {}",
                            step.failure.status, log.path().string()),
                "mend it, then run the same command to go on");
  }
  step.packages = workbench_.packages();
  if (step.verdict == Judgement::good) {
    step.reason.clear();
  } else if (step.verdict == Judgement::bad) {
    step.reason = step.failure.describe();
  } else if (step.failure.status == 0) {
    step.reason = describe_status(kCannotTell);
  } else {
    step.reason = fmt::format("{}: {}",
                              request_.match ? "it fails without the text of --match"
                                             : "it fails in another way than the bad end",
                              step.failure.describe());
  }
}

}  // namespace jaxstack
