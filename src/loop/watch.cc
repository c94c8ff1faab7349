#include "loop/watch.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <termios.h>

#include <thread>

#include "bazel/build_reads.h"
#include "hot/background.h"
#include "loop/saved_files.h"
#include "sources/workspace_sources.h"
#include "util/interrupt.h"
#include "util/timings.h"

namespace jaxstack {
namespace {

// One run, which has the terminal.
class WatchedRun {
 public:
  WatchedRun(const Runner& runner, const Restart& restart, std::int64_t saved_at,
             const std::optional<Command>& helper = {})
      : ended_(eventfd(0, EFD_CLOEXEC), "an event"),
        has_terminal_(tcgetattr(STDIN_FILENO, &terminal_) == 0) {
    if (helper) helper_ = runner.start_attached(*helper);
    Strings argv = {"/proc/self/exe", kWatchedFlag, std::to_string(saved_at)};
    append(argv, restart.arguments);
    pid_ = runner.start_attached({argv, restart.folder});
    watched_.emplace(pid_);
    // It is reaped only at the end, so that its id cannot be another process's when it is
    // signalled.
    waiter_ = std::thread([this] {
      while (waitid(P_PID, static_cast<id_t>(pid_), &end_, WEXITED | WNOWAIT) != 0 &&
             errno == EINTR) {
      }
      eventfd_write(ended_.descriptor(), 1);
    });
  }
  WatchedRun(const WatchedRun&) = delete;
  WatchedRun& operator=(const WatchedRun&) = delete;
  ~WatchedRun() {
    // Long enough for Bazel to stop its actions, and for pytest to write its reports.
    constexpr int kGraceMilliseconds = 3000;
    if (!interrupted() && !ends_within(0)) signal_tree(pid_, SIGTERM);
    if (!ends_within(kGraceMilliseconds)) signal_tree(pid_, SIGKILL);
    if (waiter_.joinable()) waiter_.join();
    watched_.reset();
    waitpid(pid_, nullptr, 0);
    if (helper_ != 0) {
      signal_tree(helper_, SIGKILL);
      waitpid(helper_, nullptr, 0);
    }
    // A debugger or a prompt that was stopped may have left it without echo.
    if (has_terminal_ && tcgetpgrp(STDIN_FILENO) == getpgrp())
      tcsetattr(STDIN_FILENO, TCSANOW, &terminal_);
  }

  // Readable once it has ended.
  int descriptor() const { return ended_.descriptor(); }
  // Waits for that.
  int status() {
    waiter_.join();
    return end_.si_code == CLD_EXITED ? end_.si_status : 128 + end_.si_status;
  }

 private:
  bool ends_within(int milliseconds) const {
    pollfd polled = {descriptor(), POLLIN, 0};
    return poll(&polled, 1, milliseconds) > 0;
  }

  File ended_;
  termios terminal_{};
  bool has_terminal_;
  pid_t pid_ = 0;
  pid_t helper_ = 0;
  siginfo_t end_{};
  std::optional<WatchedChild> watched_;
  std::thread waiter_;
};

// Such as ignored headers, rc files and other repositories.
void watch_other_reads(const Workspace& workspace, SavedFiles& files) {
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    const BuildReads reads = BuildReads::latest(workspace, wheel.name);
    for (const BuildReads::Kind kind : {BuildReads::Kind::file, BuildReads::Kind::rc_file}) {
      for (const std::string& path : reads.names_of(kind)) {
        if (!path.starts_with((workspace.settings.venv / "").string()) &&
            !path.starts_with(workspace.state().string()))
          files.watch_file(path);
      }
    }
  }
  files.watch_file(workspace.root / "jaxstack.toml");
}

void watch_sources(const Workspace* workspace, const Strings& words, SavedFiles& files) {
  if (workspace == nullptr) files.watch_tree(fs::current_path());
  for (const Source& source : workspace == nullptr ? std::vector<Source>() : sources_of(*workspace))
    files.watch_tree(source.path);
  if (workspace != nullptr) watch_other_reads(*workspace, files);
  for (const std::string& word : words) {
    const fs::path path = word.substr(0, word.find("::"));
    std::error_code no;
    if (fs::is_regular_file(path, no) && is_program_text(path))
      files.watch_file(fs::canonical(path));
  }
}

}  // namespace

Restart Restart::of(Strings arguments) {
  std::error_code gone;
  if (arguments.size() < 2 || arguments[0] != kWatchedFlag)
    return {std::move(arguments), fs::current_path(gone)};
  return {{arguments.begin() + 2, arguments.end()}, {}, std::stoll(arguments[1])};
}

void Restart::wait_for_quiet() const {
  // Saving all files, or formatting them on saving, takes an editor less than this for each.
  constexpr std::chrono::milliseconds kQuiet(300);
  if (saved_at > 0)
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
        kQuiet, kQuiet - std::chrono::nanoseconds(wall_clock() - saved_at)));
}

Exit watch(const Runner& runner, const Workspace* workspace, const Strings& words,
           const Restart& restart) {
  SavedFiles files(runner);
  watch_sources(workspace, words, files);
  const Console& console = runner.console();
  std::optional<WatchedRun> run(std::in_place, runner, restart, 0);
  while (true) {
    std::array<pollfd, 3> polled = {{{files.descriptor(), POLLIN, 0},
                                     {run ? run->descriptor() : -1, POLLIN, 0},
                                     {interrupt_descriptor(), POLLIN, 0}}};
    poll(polled.data(), polled.size(), -1);
    throw_if_interrupted();
    // Before the end of a run is noted, so that what it has written counts as written during it.
    if (const Strings saved = files.take(run.has_value()); !saved.empty()) {
      const std::int64_t saved_at = wall_clock();
      run.reset();
      console.note(fmt::format("\nSaved {}", summarize(saved)));
      const bool grafts = workspace != nullptr &&
                          (workspace->settings.hot.enabled || workspace->settings.prebuilt.is_on());
      run.emplace(runner, restart, saved_at,
                  grafts && std::ssize(saved) <= workspace->settings.hot.max_files
                      ? std::optional(early_compile_command(*workspace, saved))
                      : std::nullopt);
    } else if (run && polled[1].revents != 0) {
      const int status = run->status();
      run.reset();
      // The first run may have cloned the sources, and each may have read others.
      watch_sources(workspace, words, files);
      console.note(fmt::format(
          "{}Watching for saves; Ctrl-C ends that.",
          status == 0 ? "" : fmt::format("The run failed: {}. ", describe_status(status))));
    }
  }
}

}  // namespace jaxstack
