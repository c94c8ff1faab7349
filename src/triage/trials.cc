#include "triage/trials.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <fstream>

#include "host/memory.h"
#include "util/embedded.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/parallel.h"
#include "util/secrets.h"

namespace jaxstack {
namespace {

constexpr int kTrialVersion = 1;

struct TrialEnding {
  int status = 0;
  double seconds = 0;
  double peak_bytes = 0;
  bool lacks_memory = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrialEnding, status, seconds, peak_bytes, lacks_memory)

double resident_bytes_of_tree(pid_t pid) {
  double bytes = 0;
  for (const pid_t member : process_tree(pid)) {
    double size = 0;
    double pages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", member)) >> size >> pages;
    bytes += pages * getpagesize();
  }
  return bytes;
}

// A limit on the address space would stop XLA and GPU drivers, which reserve far more than they
// use. So the resident memory is watched.
TrialEnding run_within(const Runner& runner, const Command& command, const fs::path& log,
                       double seconds, double bytes) {
  using Clock = std::chrono::steady_clock;
  throw_if_interrupted();
  const Clock::time_point start = Clock::now();
  const pid_t pid =
      runner.start_under_subreaper(command, File::create(log, 0600), File::open("/dev/null"));
  const File end(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "a trial");
  TrialEnding ending;
  rusage usage{};
  int status = 0;
  for (bool is_stopped = false;;) {
    pollfd ended = {end.descriptor(), POLLIN, 0};
    poll(&ended, 1, 100);
    ending.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (wait4(pid, &status, WNOHANG, &usage) != 0) break;
    if (is_stopped) continue;
    ending.lacks_memory = resident_bytes_of_tree(pid) > bytes;
    if (ending.seconds > seconds) ending.status = Failure::kTimedOut;
    is_stopped = ending.lacks_memory || ending.status != 0 || interrupted();
    if (is_stopped) kill(pid, SIGTERM);
  }
  throw_if_interrupted();
  hide_secrets_in_file(log);
  if (ending.status == 0)
    ending.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  ending.peak_bytes = static_cast<double>(usage.ru_maxrss) * 1024;
  return ending;
}

// The end of a log, without what LLVM prints of each pass.
std::string end_of_log(const fs::path& path) {
  constexpr std::uint64_t kMostBytes = 8 << 20;
  if (!fs::exists(path)) return "";
  const File file = File::open(path);
  std::string text(std::min(file.size(), kMostBytes), '\0');
  file.read_at(file.size() - text.size(), text.data(), text.size());
  Strings lines = split(text, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("BISECT: "); });
  return join(lines, "\n") + "\n";
}

// Readable, and different for each key.
std::string trial_folder_name(const std::string& key) {
  std::string name = key.substr(0, 70);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_'; }, '-');
  return name + "-" + sha256(key).substr(0, 8);
}

}  // namespace

std::string Trial::describe(bool with_messages) const {
  if (!unusable.empty()) return unusable.substr(0, unusable.find('\n'));
  if (lacks_memory) return "it ran out of memory";
  if (passed()) return "it passed";
  if (with_messages) return failure.describe();
  const std::string text = failure.symptoms.empty() ? "" : failure.symptoms[0].text;
  const std::string type = text.substr(0, text.find_first_of(": "));
  return Failure{failure.status}.describe() +
         (matches_any({"*Error", "*Exception"}, type) ? ": " + type : "");
}

std::optional<double> read_metric(std::string_view output, const std::string& name) {
  std::optional<double> last;
  for (std::size_t at = output.find(name); at != std::string::npos;
       at = output.find(name, at + 1)) {
    const char before = at == 0 ? ' ' : output[at - 1];
    if (std::isalnum(static_cast<unsigned char>(before)) != 0 || before == '_') continue;
    const std::string rest = trim(output.substr(at + name.size(), 64));
    if (!rest.starts_with('=')) continue;
    char* end = nullptr;
    const double value = std::strtod(rest.c_str() + 1, &end);
    if (end != rest.c_str() + 1) last = value;
  }
  return last && std::isfinite(*last) ? last : std::nullopt;
}

TrialRunner::TrialRunner(const Runner& runner, TrialSettings settings, const std::string& key)
    : runner_(runner),
      settings_(std::move(settings)),
      folder_(settings_.folder / "trials"),
      limit_(settings_.timeout) {
  const fs::path mark = settings_.folder / ".jaxstack.lock";
  if (!fs::exists(mark) && !list_directory(settings_.folder).empty()) {
    throw usage_error(settings_.folder.string() + " has files that are not jaxstack's",
                      "name an empty folder with --report-dir");
  }
  fs::create_directories(settings_.folder);
  lock_.emplace(mark, runner.console());
  make_ignored_folder(settings_.folder);
  const auto unfinished = load_state(folder_ / "unfinished.json", kTrialVersion);
  if (unfinished && unfinished->value("key", "") == key) {
    runner.console().note(
        fmt::format("Resuming after {} runs; --restart would begin again",
                    glob_paths(escape_pattern(folder_) + "/*/ending.json").size()));
  } else {
    fs::remove_all(folder_);
  }
  save_state(folder_ / "unfinished.json", kTrialVersion, {{"key", key}});
  const auto scripts = embedded_folder("runtime/triage");
  for (const auto& [name, text] : scripts) write_file(script(name), text);
  write_file(script("hook/sitecustomize.py"), scripts.at("trial_hook.py"));
  write_file(script("hook/_jaxstack_reproduce.py"), scripts.at("reproduce.py"));
  if (settings_.memory == 0) settings_.memory = 0.8 * static_cast<double>(memory_limit());
}

void TrialRunner::finish() const { fs::remove(folder_ / "unfinished.json"); }

const ReadyBuild& TrialRunner::ready(const Subject& subject) {
  const std::lock_guard lock(mutex_);
  const std::string& name = subject.build.name();
  if (!builds_.contains(name)) {
    try {
      runner_.console().transient("");
      builds_.emplace(name, subject.build.make_ready(runner_, settings_.argv));
    } catch (const Error& error) {
      if (error.status() != Exit::failed) throw;
      builds_.emplace(name, error);
    }
  }
  if (const Error* error = std::get_if<Error>(&builds_.at(name))) throw *error;
  return std::get<ReadyBuild>(builds_.at(name));
}

Command TrialRunner::command(const Subject& subject, const Strings& argv) {
  Command command = ready(subject).command(argv);
  Strings flags = split(runner_.variables().get("XLA_FLAGS"), " ");
  std::erase_if(flags, [](const std::string& flag) {
    return matches_any({"--xla_*cache_dir=*", "--xla_*cache_file=*", "--xla_dump_to=*"}, flag);
  });
  command.env["XLA_FLAGS"] = trim(join(flags, " ") + " " + subject.flags);
  command.env["JAX_ENABLE_COMPILATION_CACHE"] = "false";
  command.env["JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES"] = "none";
  command.env["JAX_COMPILATION_CACHE_DIR"] = command.env["TF_XLA_HSACO_CACHE_DIR"] = "";
  if (runner_.variables().get("XLA_PYTHON_CLIENT_PREALLOCATE").empty())
    command.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false";
  return command;
}

int TrialRunner::run_helper(const Command& command, const fs::path& log, double seconds) const {
  return run_within(runner_, command, log, seconds, settings_.memory).status;
}

const Trial& TrialRunner::run(const Subject& subject, int nth, Recording recording) {
  const std::string record =
      Strings{"", "passes", "dumps", "dumps,calls"}.at(static_cast<std::size_t>(recording));
  const std::string key = trim(fmt::format("{} {} {}", subject.name(), nth + 1, record));
  const fs::path folder = folder_ / trial_folder_name(key);
  std::unique_lock lock(mutex_);
  if (results_.contains(key)) return results_.at(key);
  Command wanted;
  try {
    wanted = command(subject, settings_.argv);
    const auto path = wanted.env.find("PATH");
    if (!find_program(settings_.argv[0], path->second)) {
      throw usage_error(fmt::format("cannot run `{}`: no such program", settings_.argv[0]),
                        "start a script with `python`, or install its package with --with");
    }
  } catch (const Error& error) {
    if (error.status() != Exit::failed) throw;
    return results_[key] = {.folder = folder, .unusable = error.what()};
  }
  std::optional<Json> ending = load_state(folder / "ending.json", kTrialVersion);
  if (!ending) {
    runner_.console().transient(
        fmt::format("Run {}: {}", count() + 1, subject.name()).substr(0, 78));
    lock.unlock();
    const std::string others = wanted.env.contains("PYTHONPATH")
                                   ? wanted.env["PYTHONPATH"]
                                   : runner_.variables().get("PYTHONPATH");
    wanted.env["PYTHONPATH"] = script("hook").string() + (others.empty() ? "" : ":" + others);
    wanted.env.insert({{"JAXSTACK_TRIAL", folder},
                       {"JAXSTACK_RECORD", record},
                       {"JAXSTACK_XLA_FLAGS", subject.flags}});
    if (recording != Recording::nothing)
      wanted.env.insert({{"TF_CPP_MIN_LOG_LEVEL", "0"}, {"TF_CPP_VMODULE", "hlo_pass_pipeline=1"}});
    fs::remove_all(folder);
    fs::create_directories(folder);
    // Recording is slow, but what never ends must not take longer for that.
    const double seconds =
        recording < Recording::dumps ? limit_ : std::min(4 * limit_, settings_.timeout);
    ending = run_within(runner_, wanted, folder / "output.log", seconds, settings_.memory);
    save_state(folder / "ending.json", kTrialVersion, *ending);
    lock.lock();
    runner_.console().transient("");
  }
  return results_[key] = read(subject, folder, *ending);
}

void TrialRunner::run_together(const std::vector<Subject>& subjects) {
  double largest = 1;
  for (const auto& entry : results_) largest = std::max(largest, entry.second.peak_bytes);
  const double jobs = std::clamp(settings_.memory / largest / 2, 1.0, double(settings_.jobs));
  in_parallel(subjects.size(), static_cast<std::size_t>(jobs),
              [&](std::size_t at, std::size_t) { run(subjects[at]); });
}

Trial TrialRunner::read(const Subject& subject, const fs::path& folder, const Json& ending) {
  const auto ended = ending.get<TrialEnding>();
  Trial trial = {.folder = folder,
                 .seconds = ended.seconds,
                 .peak_bytes = ended.peak_bytes,
                 .lacks_memory = ended.lacks_memory};
  const fs::path prefix = ready(subject).python.parent_path().parent_path();
  for (const std::string& line : read_lines(folder / "events.jsonl")) {
    const Json event = Json::parse(line, nullptr, false);
    const std::string kind = event.is_object() ? event.value("event", "") : "";
    if (kind == "jax") {
      const std::string file = event.at("file");
      if (!subject.release.empty() && !lies_in(fs::weakly_canonical(file), fs::canonical(prefix))) {
        throw usage_error(
            fmt::format("the command imports {}, and not {}", file, subject.build.name()),
            "start it with plain `python`, with no checkout of JAX in its folder or in PYTHONPATH");
      }
      trial.jax_version = event.at("version");
      trial.jax_commit = event.at("commit");
    } else if (kind == "compile") {
      trial.modules.push_back(
          {event.at("name"), folder / "modules" / event.at("module").get<std::string>()});
      trial.platform = event.at("platform");
    } else if (kind == "compiled") {
      trial.compile_seconds += event.value("seconds", 0.0);
      const auto module = std::find_if(
          trial.modules.rbegin(), trial.modules.rend(), [&](const CompiledModule& each) {
            return each.folder.filename() == event.at("module").get<std::string>();
          });
      if (module != trial.modules.rend()) module->is_finished = true;
    } else if (kind == "exit") {
      trial.run_seconds += event.value("seconds", 0.0);
    } else {
      trial.is_inside_call = kind == "call";
    }
  }
  trial.run_seconds = std::max(trial.run_seconds - trial.compile_seconds, 0.0);
  std::string output = end_of_log(trial.log());
  // The compiler's last words went to its own log.
  if (ended.status > 128 && !trial.modules.empty() && !trial.modules.back().is_finished)
    output = end_of_log(trial.modules.back().folder / "passes.log") + output;
  if (ended.status != 0) trial.failure = Failure::read(ended.status, output);
  if (!settings_.metric.empty()) trial.metric = read_metric(output, settings_.metric);
  trial.has_match = contains(output, settings_.match);
  return trial;
}

}  // namespace jaxstack
