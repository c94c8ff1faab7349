#pragma once

#include <sys/types.h>

#include <vector>

namespace jaxstack {

// Starts handling SIGINT, SIGTERM and SIGHUP: children are told to stop, then killed if they do
// not. One more signal after that ends this process at once. Call it before any other thread
// starts.
void watch_for_interrupts();

// Gives the signals back, in a process that is about to call exec.
void unblock_interrupts();

// Signals a child and its descendants.
void signal_tree(pid_t pid, int number);
// That process and its descendants.
std::vector<pid_t> process_tree(pid_t pid);

// Whether one of those signals has come.
bool interrupted();
void throw_if_interrupted();
// Becomes readable then.
int interrupt_descriptor();
// Sleeps, and throws at an interrupt.
void pause_for(long seconds);

// While it lives, an interrupt reaches this child and its descendants.
class WatchedChild {
 public:
  // With `decides`, signals are only passed on, and what comes of them is up to the child.
  explicit WatchedChild(pid_t pid, bool decides = false);
  WatchedChild(const WatchedChild&) = delete;
  WatchedChild& operator=(const WatchedChild&) = delete;
  ~WatchedChild();

 private:
  pid_t pid_;
};

}  // namespace jaxstack
