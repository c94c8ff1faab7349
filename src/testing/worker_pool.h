#pragma once

#include <memory>
#include <string>
#include <vector>

#include "testing/suite.h"
#include "testing/test_session.h"
#include "testing/worker.h"

namespace jaxstack {

// What one pool is for.
struct PoolPlan {
  std::vector<WorkerSpec> workers;
  IsDue is_due;
  bool shares_gpus = false;
  bool uses_cache = false;
  // Whether it is for tests that lacked GPU memory.
  bool is_alone = false;
  // Whether it is for tests that have failed. Those do not yet count towards --maxfail.
  bool is_rerun = false;
};

// One set of workers, kept going until their tests are done. A worker that dies is replaced, and
// its death is charged to what it was doing.
class WorkerPool {
 public:
  WorkerPool(TestSession& session, Suite& suite, ResultLog& log, PoolPlan plan);

  // Returns when the tests are done, or when the run is to stop.
  void run();

 private:
  enum class Phase : std::uint8_t {
    collecting,
    idle,
    between_tests,  // It is ending fixtures.
    testing,
    finishing,  // pytest is ending its session.
    exiting,
    gone
  };

  // One place in the pool, which outlasts the workers that die in it.
  struct Slot {
    WorkerSpec spec;
    std::string name = {};
    std::unique_ptr<Worker> worker = {};
    Phase phase = Phase::gone;
    double since = 0;
    double stack_asked_at = -1;
    bool is_retired = false;  // Another worker would fail here too.
    Json importing = {};      // The file or folder that it is collecting.
    Json ending = {};         // What pytest returned.
    const std::vector<int>* positions = nullptr;
    std::vector<std::size_t> tests = {};  // Ordered, and without a result yet.
    std::string last_test = {};
  };

  bool is_stopped() const;
  // Starts workers, gives idle ones work, and dismisses them when none is left.
  void dispatch();
  void start(std::size_t index);
  void assign(std::size_t index);
  void wait();
  void watch_clock(Slot& slot);

  // In worker_events.cc.
  void handle(std::size_t index, const Json& event);
  void handle_ready(Slot& slot, const Json& event);
  void provide_controller(const Slot& slot);
  void handle_stop(std::size_t index, const Json& event);
  void handle_end(std::size_t index);
  void handle_failed_collection(Slot& slot, TestResult end);
  void handle_end_of_session(const Slot& slot, TestResult end);
  bool retry_start(TestResult& end);
  void record_retried_starts();
  bool may_retire(const Slot& slot, const TestResult& failure) const;
  void record_next_test(std::size_t index, TestResult result);
  void blame_last_test(std::size_t index, const TestResult& problem);

  TestSession& session_;
  Suite& suite_;
  ResultLog& log_;
  PoolPlan plan_;
  std::optional<Schedule> schedule_;                   // From when the suite is listed.
  std::map<std::string, std::vector<int>> positions_;  // By the digest of a listing.
  std::vector<Slot> slots_;
};

}  // namespace jaxstack
