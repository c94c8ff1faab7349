// What a pool makes of its workers' messages, and of their deaths.

#include <numeric>

#include "testing/worker_pool.h"

namespace jaxstack {
namespace {

// Runs that test alone, on the worker's device.
std::string command_that_repeats(const TestSession& session, const PytestSetup& setup,
                                 const WorkerSpec& worker, const CollectedTest& test) {
  const std::size_t name = std::min(test.id.find("::"), test.id.size());
  const auto known = session.collected.paths.find(test.file);
  const fs::path file = known != session.collected.paths.end()
                            ? fs::path(known->second)
                            : setup.root / test.id.substr(0, name);
  Command command = {session.debugger,
                     session.python.cwd == fs::current_path() ? fs::path() : session.python.cwd};
  for (const auto& [variable, value] : worker.env) {
    if (!value.empty()) command.env[variable] = value;
  }
  append(command.argv, {"-m", "pytest"});
  append(command.argv, setup.options);
  command.argv.push_back(relative_inside(file, session.python.cwd) + test.id.substr(name));
  return command.display();
}

}  // namespace

void WorkerPool::record_next_test(std::size_t index, TestResult result) {
  Slot& slot = slots_[index];
  const CollectedTest& test = suite_.test(slot.tests.front());
  slot.tests.erase(slot.tests.begin());
  const bool had_company = plan_.shares_gpus || (plan_.is_alone && !slot.last_test.empty());
  slot.last_test = test.id;
  if (const Retry retry = retry_for(result, had_company, plan_.uses_cache); retry != Retry::none) {
    session_.retries[test.id] = retry;
    return;
  }
  if (const TestResult* earlier = log_.find(test.id); earlier != nullptr && earlier->is_failure())
    result = result.after(*earlier);
  if (const auto retry = session_.retries.extract(test.id))
    result.note = retry_note(retry.mapped());
  result.id = test.id;
  result.file = test.file;
  result.markers = test.markers;
  result.start = std::max(0.0, log_.now() - result.seconds);
  result.device = slot.spec.device;
  result.worker = static_cast<int>(index);
  log_.record(std::move(result));
}

// For what goes wrong between tests, in the end of a fixture that several of them share.
void WorkerPool::blame_last_test(std::size_t index, const TestResult& problem) {
  const TestResult* last = log_.find(slots_[index].last_test);
  TestResult result =
      last != nullptr ? last->with_text() : TestResult{fmt::format("worker {}", index)};
  result.outcome = problem.outcome;
  result.message = "after it had ended: " + problem.message;
  result.details = trim(result.details + "\n\n" + problem.details);
  result.output += problem.output;
  log_.record(result);
}

// A worker that finds no room on its GPU is one too many.
bool WorkerPool::may_retire(const Slot& slot, const TestResult& failure) const {
  return plan_.shares_gpus && lacked_gpu_memory(failure) &&
         std::any_of(slots_.begin(), slots_.end(),
                     [&](const Slot& other) { return &other != &slot && !other.is_retired; });
}

void WorkerPool::handle_ready(Slot& slot, const Json& event) {
  const std::vector<TestResult> problems = event.at("problems");
  if (std::any_of(problems.begin(), problems.end(),
                  [&](const TestResult& problem) { return may_retire(slot, problem); })) {
    slot = {.spec = slot.spec, .is_retired = true};
    return;
  }
  if (!session_.setup) {
    const auto path = [&](const char* key) { return fs::path(event.at(key).get<std::string>()); };
    session_.setup = {path("root"),         event.at("maxfail"),      path("junit"),
                      path("last_failed"),  event.at("has_reporter"), event.at("import_path"),
                      event.at("identity"), event.at("options")};
    session_.before_tests();
  }
  const auto [positions, is_new] = positions_.try_emplace(event.at("digest"));
  const fs::path file = session_.scratch / (slot.name + ".tests");
  if (!schedule_) {
    Listing listing = Listing::read(file);
    // The suite is in the order of its first listing.
    positions->second.resize(listing.tests.size());
    std::iota(positions->second.begin(), positions->second.end(), 0);
    suite_.list(std::move(listing), problems, event.at("root").get<std::string>());
    schedule_.emplace(slots_.size(), suite_.groups(plan_.is_due, slots_.size()));
  } else if (is_new) {
    positions->second = suite_.positions_in(Listing::read(file));
  }
  fs::remove(file);
  slot.positions = &positions->second;
  slot.phase = Phase::idle;
  // Time has passed here, which is not the workers' fault.
  for (Slot& other : slots_) {
    if (is_new && other.phase == Phase::collecting) other.since = log_.now();
  }
}

void WorkerPool::provide_controller(const Slot& slot) {
  if (!session_.controller) {
    const fs::path log = session_.folder / "controller.log";
    log_.note_worker_log(log);
    session_.controller = std::make_unique<Controller>(
        session_.runner, session_.controller_command(), log, session_.timeout);
    for (Slot& other : slots_) other.since = log_.now();
  }
  slot.worker->send({{"is_there", session_.controller->is_there()}});
}

// After `pytest.exit`, or a plugin's request to stop.
void WorkerPool::handle_stop(std::size_t index, const Json& event) {
  Slot& slot = slots_[index];
  session_.is_stopped = true;
  const bool is_success = event.at("is_success");
  session_.is_accepted = session_.is_accepted || is_success;
  TestResult result = {"end of session", "", is_success ? "skipped" : "error",
                       "it stopped the run: " + event.value("message", "")};
  if (event.at("is_in_test") && !slot.tests.empty()) {
    record_next_test(index, result);
  } else if (log_.failures() == 0) {
    log_.record(result);
  }
  slot.tests.clear();
  slot.phase = Phase::finishing;
}

void WorkerPool::handle(std::size_t index, const Json& event) {
  Slot& slot = slots_[index];
  const std::string& kind = event.at("event").get_ref<const std::string&>();
  slot.since = log_.now();
  if (event.contains("loaded")) log_.note_loaded(event.at("loaded"));
  if (kind == "result" && schedule_ && !slot.tests.empty()) {
    schedule_->finished(index, event.at("seconds"));
    TestResult result = event;
    result.pytest_reports = event.value("reports", "");
    record_next_test(index, std::move(result));
  } else if (kind == "idle" && schedule_) {
    schedule_->put_back(index, std::exchange(slot.tests, {}));
    slot.phase = Phase::idle;
  } else if (kind == "begin") {
    slot.phase = Phase::testing;
  } else if (kind == "enter") {
    slot.importing = event;
    const TestFile file = {event.at("name"), event.at("path").get<std::string>()};
    session_.collected.paths[file.name] = file.path;
    slot.worker->send({{"collect", !session_.avoided.contains(file.path) &&
                                       (!event.value("is_file", true) || suite_.wants(file))}});
  } else if (kind == "wants_controller") {
    provide_controller(slot);
  } else if (kind == "collected") {
    slot.importing = nullptr;
  } else if (kind == "ready") {
    handle_ready(slot, event);
  } else if (kind == "late") {
    blame_last_test(index, event);
  } else if (kind == "stop") {
    handle_stop(index, event);
  } else if (kind == "left") {
    slot.phase = Phase::finishing;
  } else if (kind == "ended") {
    slot.ending = event;
    if (slot.phase == Phase::finishing) slot.phase = Phase::exiting;
  }
}

// Whether a death before any test gets another try. If not, `end` tells of the earlier tries too.
bool WorkerPool::retry_start(TestResult& end) {
  if (const auto earlier = session_.retried_starts.extract(end.id))
    end = end.after(earlier.mapped());
  if (!end.is_death() || end.attempts > session_.reruns || log_.find(end.id) != nullptr)
    return false;
  session_.runner.console().note(fmt::format("{} {}: {}", upper(end.outcome), end.id, end.message));
  session_.retried_starts[end.id] = end;
  return true;
}

void WorkerPool::record_retried_starts() {
  for (const auto& [id, death] : std::exchange(session_.retried_starts, {})) {
    const TestResult* last = log_.find(id);
    TestResult result = last != nullptr ? last->with_text() : TestResult{id, death.file, "passed"};
    log_.record(suite_.is_listed() ? result.after(death) : death);
  }
}

void WorkerPool::handle_failed_collection(Slot& slot, TestResult end) {
  if (!slot.ending.is_null() && !session_.setup) {
    const int status = slot.ending.at("status");
    const std::string said = replace_all(end.details, "\n", "\n  ");
    // pytest ends so for a wrong argument, and for a conftest.py that raises.
    const bool is_conftest = contains(end.details, "while loading conftest");
    if (status == kPytestUsageError && !is_conftest) {
      throw usage_error("pytest refuses its arguments:\n  " + said,
                        "correct the paths, or what follows `--`");
    }
    if (status == 0 && !contains(end.details, "Exit: ")) {
      throw usage_error("with these arguments pytest runs no test:\n  " + said,
                        "give them to pytest itself");
    }
    if (is_conftest) end.message = "a conftest.py does not import";
  }
  if (may_retire(slot, end)) {
    slot.is_retired = true;
    return;
  }
  // Once the tests are listed, every worker must import the same.
  const bool is_start_up = slot.importing.is_null() || !slot.ending.is_null() || schedule_;
  end.id = is_start_up ? "start-up on " + slot.spec.device
                       : slot.importing.at("name").get<std::string>();
  if (!is_start_up && slot.importing.at("is_file")) {
    end.file = end.id;
    end.message += ", while importing this file";
  }
  if (retry_start(end)) return;
  if (is_start_up) {
    slot.is_retired = true;
  } else {
    session_.avoided.insert(slot.importing.at("path").get<std::string>());
    for (Slot& other : slots_) {
      if (&other != &slot && other.phase == Phase::collecting) other = {other.spec};
    }
  }
  if (log_.find(end.id) == nullptr) log_.record(std::move(end));
}

// pytest's exit status is part of its verdict, and so is the process's.
void WorkerPool::handle_end_of_session(const Slot& slot, TestResult end) {
  if (!slot.ending.is_null() && slot.worker->status() == 0) {
    const int status = slot.ending.at("status");
    const int expected = slot.ending.at("expected");
    if (status == 0 && expected == kPytestFoundNoTests) session_.is_accepted = true;
    if (status == 0 || status == expected || session_.is_stopped) return;
  }
  end.id = "end of session";
  if (log_.find(end.id) == nullptr) log_.record(std::move(end));
}

void WorkerPool::handle_end(std::size_t index) {
  Slot& slot = slots_[index];
  TestResult end = slot.worker->describe_end();
  end.seconds = (slot.stack_asked_at >= 0 ? slot.stack_asked_at : log_.now()) - slot.since;
  if (slot.stack_asked_at >= 0) {
    end.outcome = "timeout";
    end.message = fmt::format("it did not end within {:.0f} s", end.seconds);
  } else if (!slot.ending.is_null() && slot.worker->status() == 0) {
    end.outcome = "error";
    end.message = fmt::format("pytest ended with status {}", slot.ending.value("status", 0));
  }
  if (slot.phase == Phase::collecting) {
    handle_failed_collection(slot, end);
  } else if (slot.phase == Phase::testing && !slot.tests.empty()) {
    if (end.outcome == "crashed" && session_.setup) {
      end.details = trim(end.details + "\n\nTo repeat it under a debugger:\n  " +
                         command_that_repeats(session_, *session_.setup, slot.spec,
                                              suite_.test(slot.tests.front())));
    }
    record_next_test(index, end);
  } else if (slot.phase == Phase::finishing || slot.phase == Phase::exiting) {
    handle_end_of_session(slot, end);
  } else {
    blame_last_test(index, end);
    // One that dies before any test would die again.
    slot.is_retired = slot.last_test.empty();
  }
  if (schedule_) {
    schedule_->put_back(index, slot.tests);
    schedule_->release(index);
  }
  slot = {.spec = slot.spec, .is_retired = slot.is_retired};
}

}  // namespace jaxstack
