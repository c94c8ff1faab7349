#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace jaxstack {

// Decides which worker runs what.
//
// Groups go out longest first, so that the short ones fill the gaps at the end, and each runs in
// its own order, so that its fixtures are set up once. A test that is long in itself goes out
// alone. Times are only estimates, so a worker with nothing left takes the end of the longest
// batch that another holds.
//
// Each test is in exactly one place: the queue, one worker's batch, or a step that has gone out.
// It only ever moves between them, so wrong estimates cost time, and never lose or repeat a test.
class Schedule {
 public:
  struct Test {
    std::size_t index = 0;               // In the suite.
    std::optional<double> seconds = {};  // Its recorded time.
  };

  // Tests that are best run one after the other, such as a file's.
  struct Group {
    std::vector<Test> tests;
    bool is_indivisible = false;
  };

  // What a worker is to run next.
  struct Step {
    std::vector<std::size_t> tests;
    std::optional<std::size_t> then = {};  // The one that is likely to follow them.
  };

  Schedule(std::size_t workers, const std::vector<Group>& groups);

  // Empty if there is nothing for that worker at this time, which is in seconds.
  std::optional<Step> next(std::size_t worker, double now);
  // Notes how long a test of that worker's step took, to estimate the others of its group.
  void finished(std::size_t worker, double seconds);
  // Tests of its last step that it did not start.
  void put_back(std::size_t worker, const std::vector<std::size_t>& tests);
  // Leaves what the worker holds to the others.
  void release(std::size_t worker);

  // Whether any test is left to hand out.
  bool has_work() const;

 private:
  // A run of one group's tests.
  struct Batch {
    std::size_t group = 0;
    std::deque<std::size_t> tests = {};
    std::optional<double> started = {};  // When its group's first test did.
  };

  struct GroupTimes {
    bool is_indivisible = false;
    double measured_seconds = 0;
    std::size_t measured = 0;
  };

  double estimate(std::size_t group, std::size_t test) const;
  double estimate(const Batch& batch) const;
  void enqueue(Batch batch);
  bool may_divide(const Batch& batch, double now) const;
  bool steal(std::size_t worker, double now);

  std::map<std::size_t, double> recorded_;
  double guess_ = 0;  // For a test of which nothing is known.
  std::vector<GroupTimes> groups_;
  std::multimap<double, Batch, std::greater<>> queue_;
  std::vector<Batch> assigned_;
};

}  // namespace jaxstack
