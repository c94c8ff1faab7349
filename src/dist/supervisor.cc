#include "dist/supervisor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "process/runner.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

pid_t start_supervised(const Strings& argv, const sigset_t& blocked) {
  const pid_t child = fork();
  if (child != 0) return child;
  sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  const std::string path = Inherited::of_process().get("PATH");
  try {
    Runner().exec({argv,
                   {},
                   {{"PATH", fs::canonical("/proc/self/exe").parent_path().string() + ":" +
                                 (path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path)}}});
  } catch (const Error& error) {
    Console::report(error);
  }
  _exit(127);
}

}  // namespace

Exit supervise(const Strings& arguments) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  const File leash(arguments.empty() ? -1 : open(arguments[0].c_str(), O_RDONLY | O_CLOEXEC), "");
  const auto is_held = [&] {
    return flock(leash.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  };
  // An engine in a virtual machine does not see the host's locks.
  const bool is_leashed = is_held();
  const pid_t child = arguments.size() < 2
                          ? 0
                          : start_supervised({arguments.begin() + 1, arguments.end()}, signals);
  if (child < 0) throw file_error("start", arguments[1]);
  constexpr int kTicksOfGrace = 15;
  for (int ticks_alone = 0;;) {
    const timespec tick = {.tv_sec = child == 0 ? 3600 : 0, .tv_nsec = 200'000'000};
    siginfo_t info{};
    if (sigtimedwait(&signals, &info, &tick) > 0 && info.si_signo != SIGCHLD) {
      if (child == 0) return Exit::done;
      // The terminal has already sent its own to the command.
      if (info.si_code != SI_KERNEL) signal_tree(child, info.si_signo);
    }
    for (int status = 0, ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child)
        return static_cast<Exit>(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
    if (child == 0 || !is_leashed || is_held()) continue;
    if (ticks_alone % kTicksOfGrace == 0) signal_tree(child, ticks_alone == 0 ? SIGTERM : SIGKILL);
    ++ticks_alone;
  }
}

}  // namespace jaxstack
