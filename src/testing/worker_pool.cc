#include "testing/worker_pool.h"

#include <poll.h>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

// Importing JAX takes seconds, however quick the tests are.
constexpr double kLeastSecondsToImport = 10;
constexpr double kSecondsForStack = 0.5;
constexpr double kMostSecondsToExit = 60;

}  // namespace

WorkerPool::WorkerPool(TestSession& session, Suite& suite, ResultLog& log, PoolPlan plan)
    : session_(session), suite_(suite), log_(log), plan_(std::move(plan)) {
  std::size_t size = plan_.workers.size();
  if (suite.is_listed()) {
    const std::vector<Schedule::Group> groups = suite.groups(plan_.is_due, size);
    std::size_t tests = 0;
    for (const Schedule::Group& group : groups) tests += group.tests.size();
    schedule_.emplace(size, groups);
    size = std::min(size, tests);
  }
  for (std::size_t i = 0; i < size; ++i) slots_.push_back({plan_.workers[i]});
}

bool WorkerPool::is_stopped() const {
  return session_.is_stopped || (!plan_.is_rerun && session_.is_at_most_failures(log_.failures()));
}

void WorkerPool::run() {
  while (true) {
    throw_if_interrupted();
    dispatch();
    if (std::all_of(slots_.begin(), slots_.end(),
                    [](const Slot& slot) { return slot.phase == Phase::gone; }))
      break;
    wait();
    log_.show_progress();
  }
  record_retried_starts();
  session_.runner.console().transient("");
}

void WorkerPool::dispatch() {
  const auto has_work = [&] { return !is_stopped() && (!schedule_ || schedule_->has_work()); };
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].phase == Phase::gone && !slots_[i].is_retired && has_work()) start(i);
    if (slots_[i].phase == Phase::idle && !is_stopped()) assign(i);
  }
  // A worker may yet hand back tests.
  const bool may_get_more = std::any_of(slots_.begin(), slots_.end(),
                                        [](const Slot& slot) { return !slot.tests.empty(); });
  if (has_work() || may_get_more) return;
  for (Slot& slot : slots_) {
    if (slot.phase == Phase::collecting) {
      slot.worker.reset();
      slot.phase = Phase::gone;
    } else if (slot.phase == Phase::idle) {
      slot.worker->send({{"order", "leave"}});
      slot.phase = Phase::between_tests;
      slot.since = log_.now();
    }
  }
}

void WorkerPool::start(std::size_t index) {
  Slot& slot = slots_[index];
  const std::string name = fmt::format("worker-{}", session_.started_workers++);
  const fs::path log = session_.folder / (name + ".log");
  log_.note_worker_log(log);
  const Command command = session_.worker_command(slot.spec, name, index, plan_.uses_cache);
  slot = {slot.spec, name, std::make_unique<Worker>(session_.runner, command, log),
          Phase::collecting, log_.now()};
}

void WorkerPool::assign(std::size_t index) {
  Slot& slot = slots_[index];
  while (slot.tests.empty()) {
    const auto step = schedule_ ? schedule_->next(index, log_.now()) : std::nullopt;
    if (!step) return;
    std::vector<int> positions;
    for (const std::size_t test : step->tests) {
      if (const int position = slot.positions->at(test); position >= 0) {
        slot.tests.push_back(test);
        positions.push_back(position);
      } else {
        log_.record(suite_.test(test).collected_unevenly());
      }
    }
    if (positions.empty()) continue;
    slot.worker->send({{"order", "run"},
                       {"tests", positions},
                       {"then", step->then ? slot.positions->at(*step->then) : -1},
                       {"is_last", slots_.size() == 1 && !schedule_->has_work()}});
  }
  slot.phase = Phase::between_tests;
  slot.since = log_.now();
}

void WorkerPool::wait() {
  std::vector<pollfd> polled;
  polled.reserve(slots_.size());
  for (const Slot& slot : slots_)
    polled.push_back({slot.worker ? slot.worker->descriptor() : -1, POLLIN, 0});
  constexpr int kMilliseconds = 100;
  poll(polled.data(), polled.size(), kMilliseconds);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (slot.worker && polled[i].revents != 0) {
      for (const Json& event : slot.worker->receive()) {
        // What it finished after its time was up is too late.
        if (slot.worker && slot.stack_asked_at < 0) handle(i, event);
      }
    }
    if (!slot.worker) continue;
    if (slot.worker->has_ended()) {
      handle_end(i);
    } else {
      watch_clock(slot);
    }
  }
}

void WorkerPool::watch_clock(Slot& slot) {
  const double now = log_.now();
  if (slot.stack_asked_at >= 0) {
    if (now > slot.stack_asked_at + kSecondsForStack) slot.worker->kill();
    return;
  }
  double limit = session_.timeout > 0 && slot.phase != Phase::idle ? session_.timeout : HUGE_VAL;
  if (slot.phase != Phase::testing) limit = std::max(limit, kLeastSecondsToImport);
  if (slot.phase == Phase::exiting) limit = std::min(limit, kMostSecondsToExit);
  if (now < slot.since + limit) return;
  slot.worker->ask_for_stack();
  slot.stack_asked_at = now;
}

}  // namespace jaxstack
