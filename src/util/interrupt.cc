#include "util/interrupt.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <mutex>
#include <set>
#include <thread>

#include "util/file.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// Signals belong to the whole process, so this state does too.
std::atomic<bool> was_interrupted = false;
std::mutex children_mutex;
pid_t deciding_child = 0;

std::set<pid_t>& children() {
  static auto* const pids = new std::set<pid_t>;  // Outlives main, as the watcher does.
  return *pids;
}

sigset_t interrupt_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  // Under nohup, a hang-up must stay ignored.
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  return signals;
}

void signal_children(int number) {
  const std::lock_guard lock(children_mutex);
  for (const pid_t pid : children()) signal_tree(pid, number);
}

// The terminal has already sent its Ctrl-C to the children.
bool is_from_terminal(const siginfo_t& info) {
  return info.si_signo == SIGINT && info.si_code == SI_KERNEL;
}

bool leave_to_child(const siginfo_t& info) {
  const std::lock_guard lock(children_mutex);
  if (deciding_child != 0 && !is_from_terminal(info)) signal_tree(deciding_child, info.si_signo);
  return deciding_child != 0;
}

void await_interrupt(sigset_t signals) {
  siginfo_t info{};
  while (sigwaitinfo(&signals, &info) < 0 || leave_to_child(info)) {
  }
  was_interrupted = true;
  eventfd_write(interrupt_descriptor(), 1);
  if (!is_from_terminal(info)) signal_children(info.si_signo);
  const timespec grace = {.tv_sec = 10, .tv_nsec = 0};
  sigtimedwait(&signals, nullptr, &grace);
  signal_children(SIGKILL);
  // Whatever this process still waits for, such as a reader of its output, it can be ended.
  while (sigwaitinfo(&signals, &info) < 0) {
  }
  _exit(static_cast<int>(Exit::interrupted));
}

}  // namespace

std::vector<pid_t> process_tree(pid_t pid) {
  std::vector<pid_t> tree = {pid};
  for (std::size_t i = 0; i < tree.size(); ++i) {
    for (const fs::path& task : list_directory(fmt::format("/proc/{}/task", tree[i]))) {
      std::ifstream list(task / "children");
      for (pid_t child = 0; list >> child;) tree.push_back(child);
    }
  }
  return tree;
}

// Wrapper scripts do not pass signals on. Bazel's server is no descendant, so it stays warm.
void signal_tree(pid_t pid, int number) {
  for (const pid_t member : process_tree(pid)) kill(member, number);
}

void watch_for_interrupts() {
  const sigset_t signals = interrupt_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(await_interrupt, signals).detach();
}

void unblock_interrupts() {
  const sigset_t signals = interrupt_signals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

int interrupt_descriptor() {
  static const int descriptor = eventfd(0, EFD_CLOEXEC);
  return descriptor;
}

bool interrupted() { return was_interrupted; }

void throw_if_interrupted() {
  if (was_interrupted) throw Error("interrupted", "", Exit::interrupted);
}

void pause_for(long seconds) {
  for (long tenths = seconds * 10; tenths > 0; --tenths) {
    throw_if_interrupted();
    usleep(100'000);
  }
}

WatchedChild::WatchedChild(pid_t pid, bool decides) : pid_(pid) {
  const std::lock_guard lock(children_mutex);
  children().insert(pid);
  if (decides) deciding_child = pid;
  if (was_interrupted) kill(pid, SIGKILL);
}

WatchedChild::~WatchedChild() {
  const std::lock_guard lock(children_mutex);
  children().erase(pid_);
  if (deciding_child == pid_) deciding_child = 0;
}

}  // namespace jaxstack
