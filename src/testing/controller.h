#pragma once

#include "testing/worker.h"

namespace jaxstack {

// The pytest process that stands for xdist's controller. It runs no test, lasts from before the
// workers are configured until after the last has ended, and is then the run's reporter. Only a
// suite that tells the two roles apart gets one.
class Controller {
 public:
  // Returns once it has prepared what the workers get, or has ended. A `timeout` of 0 is none.
  Controller(const Runner& runner, const Command& command, const fs::path& log, double timeout);

  bool is_there() const { return !process_.has_ended(); }
  // Has it take in the journal, and waits for its end.
  Outcome finish();

 private:
  // Returns at its next event, or at its end.
  void wait();

  Worker process_;
  double timeout_;
};

}  // namespace jaxstack
