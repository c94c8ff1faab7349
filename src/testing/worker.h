#pragma once

#include <string>
#include <vector>

#include "process/child_log.h"
#include "process/runner.h"
#include "testing/report.h"

namespace jaxstack {

// One pytest process, with all that it starts. runtime/pytest is its other half.
class Worker {
 public:
  // Its own output goes to `log`.
  Worker(const Runner& runner, const Command& command, const fs::path& log);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // To poll for its events.
  int descriptor() const { return channel_.descriptor(); }
  // Gives it an order, without waiting for the answer.
  void send(const Json& order) const;
  // The events that have come. Call it when the descriptor is readable.
  std::vector<Json> receive();
  // Once it has, nothing that it started is left.
  bool has_ended() const { return status_ >= 0; }
  int status() const { return status_; }

  // Has it print the stack of each thread.
  void ask_for_stack() const;
  // Ends it and all that it started.
  void kill() const;

  // Why it ended, with what it printed since its last event.
  TestResult describe_end() const;

 private:
  Worker(const Runner& runner, const Command& command, const fs::path& log,
         std::pair<File, File> ends);
  void reap();

  File channel_;
  ChildLog log_;
  pid_t pid_;
  int status_ = -1;
  std::uint64_t memory_kills_;
  std::string unread_;
  std::uint64_t log_offset_ = 0;
  std::vector<File> captures_;
};

}  // namespace jaxstack
