#include "testing/controller.h"

#include <poll.h>

#include <chrono>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

// The limit for one test may be too short for a server's start, or for the reports of a long run.
constexpr double kLeastSecondsToControl = 120;

}  // namespace

Controller::Controller(const Runner& runner, const Command& command, const fs::path& log,
                       double timeout)
    : process_(runner, command, log),
      timeout_(timeout > 0 ? std::max(timeout, kLeastSecondsToControl) : HUGE_VAL) {
  wait();
}

void Controller::wait() {
  const auto started = std::chrono::steady_clock::now();
  while (is_there()) {
    throw_if_interrupted();
    if (std::chrono::steady_clock::now() - started > std::chrono::duration<double>(timeout_))
      process_.kill();
    pollfd polled = {process_.descriptor(), POLLIN, 0};
    constexpr int kMilliseconds = 100;
    if (poll(&polled, 1, kMilliseconds) > 0 && !process_.receive().empty()) return;
  }
}

Outcome Controller::finish() {
  process_.send({{"order", "leave"}});
  while (is_there()) wait();
  return {process_.status(), process_.describe_end().details};
}

}  // namespace jaxstack
