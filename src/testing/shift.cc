#include "testing/shift.h"

#include <poll.h>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

// Importing JAX takes seconds, however quick the tests are.
constexpr double kLeastSecondsToImport = 10;
constexpr double kSecondsForStack = 0.5;
constexpr double kSecondsToExit = 10;
constexpr int kPytestUsageError = 4;

}  // namespace

Command Workshop::command(const Seat& seat, const std::string& name) const {
  Command made = python;
  append(made.argv, {folder / "worker.py", to_line({{"name", name}, {"avoid", avoided_folders}})});
  append(made.argv, pytest_arguments);
  for (const auto& [variable, value] : seat.env) made.env[variable] = value;
  return made;
}

Shift::Shift(Workshop& workshop, Suite& suite, Ledger& ledger, const std::vector<Seat>& seats,
             bool alone)
    : workshop_(workshop), suite_(suite), ledger_(ledger), alone_(alone), schedule_(seats.size()) {
  for (const Seat& seat : seats) posts_.push_back({seat});
}

bool Shift::is_stopped() const {
  return suite_.most_failures() > 0 && ledger_.failures() >= suite_.most_failures();
}

void Shift::run() {
  while (true) {
    throw_if_interrupted();
    staff();
    if (std::all_of(posts_.begin(), posts_.end(),
                    [](const Post& post) { return post.doing == Doing::gone; }))
      break;
    wait();
    ledger_.show_progress(schedule_.unopened_files());
  }
  workshop_.runner.console().transient("");
}

void Shift::staff() {
  const auto has_work = [&] {
    return !is_stopped() && (!suite_.is_listed() || schedule_.has_work());
  };
  for (std::size_t i = 0; i < posts_.size(); ++i) {
    if (posts_[i].doing == Doing::gone && posts_[i].failed_starts == 0 && has_work())
      start(posts_[i]);
    if (posts_[i].doing == Doing::nothing && !is_stopped()) assign(i);
  }
  // A file that is being imported may yet have work for the others.
  const bool may_get_more = std::any_of(posts_.begin(), posts_.end(), [](const Post& post) {
    return post.doing == Doing::settling || post.doing == Doing::importing ||
           post.doing == Doing::testing;
  });
  if (has_work() || may_get_more) return;
  for (Post& post : posts_) {
    if (post.doing == Doing::starting) {
      post.worker.reset();
      post.doing = Doing::gone;
    } else if (post.doing == Doing::nothing) {
      post.worker->send({{"order", "leave"}});
      post.step = {};
      post.doing = Doing::settling;
      post.since = ledger_.now();
    }
  }
}

void Shift::start(Post& post) {
  const std::string name = fmt::format("worker-{}", workshop_.started_workers++);
  post = {post.seat,
          std::make_unique<Worker>(workshop_.runner, workshop_.command(post.seat, name),
                                   workshop_.folder / (name + ".log")),
          Doing::starting, ledger_.now()};
}

void Shift::assign(std::size_t index) {
  Post& post = posts_[index];
  while (post.doing == Doing::nothing) {
    const std::optional<Schedule::Step> step = schedule_.next(index);
    if (!step) return;
    post.step = *step;
    post.since = ledger_.now();
    post.imports = !post.places.contains(step->file);
    if (!post.imports) {
      order_tests(index);
      continue;
    }
    // Others may take these while it imports.
    schedule_.put_back(index, std::exchange(post.step.tests, {}));
    post.worker->send({{"order", "collect"}, {"file", step->file}});
    post.doing = Doing::settling;
  }
}

void Shift::order_tests(std::size_t index) {
  Post& post = posts_[index];
  const std::map<std::string, int>& places = post.places.at(post.step.file);
  std::vector<int> tests;
  for (const std::string& id : std::exchange(post.step.tests, {})) {
    if (!places.contains(id)) {
      record(index, id,
             {.id = "",
              .outcome = "error",
              .message = "its file has other tests each time that it is imported"});
      continue;
    }
    post.step.tests.push_back(id);
    tests.push_back(places.at(id));
  }
  if (tests.empty()) return;
  post.worker->send({{"order", "run"},
                     {"file", post.step.file},
                     {"tests", tests},
                     {"then", places.contains(post.step.then) ? places.at(post.step.then) : -1}});
  post.doing = Doing::settling;
}

void Shift::wait() {
  std::vector<pollfd> polled;
  polled.reserve(posts_.size());
  for (const Post& post : posts_)
    polled.push_back({post.worker ? post.worker->descriptor() : -1, POLLIN, 0});
  constexpr int kMilliseconds = 100;
  poll(polled.data(), polled.size(), kMilliseconds);
  for (std::size_t i = 0; i < posts_.size(); ++i) {
    Post& post = posts_[i];
    if (!post.worker) continue;
    if (polled[i].revents != 0) {
      for (const Json& event : post.worker->receive()) {
        // What it finished after its time was up is too late.
        if (post.stack_asked_at < 0) handle(i, event);
      }
    }
    if (post.worker->has_ended()) {
      handle_end(i);
    } else {
      watch_clock(post);
    }
  }
}

void Shift::watch_clock(Post& post) {
  const double now = ledger_.now();
  if (post.stack_asked_at >= 0) {
    if (now > post.stack_asked_at + kSecondsForStack) post.worker->kill();
  } else if (post.doing == Doing::leaving) {
    if (now > post.since + kSecondsToExit) post.worker->kill();
  } else if (post.doing != Doing::nothing && workshop_.timeout > 0) {
    if (now < post.since + std::max(workshop_.timeout,
                                    post.doing == Doing::testing ? 0 : kLeastSecondsToImport))
      return;
    post.worker->ask_for_stack();
    post.stack_asked_at = now;
  }
}

void Shift::record(std::size_t index, const std::string& id, TestResult result) {
  const Post& post = posts_[index];
  if (const TestResult* earlier = ledger_.find(id); earlier != nullptr && earlier->is_failure()) {
    const int attempts = earlier->attempts + 1;
    // Only a pass makes up for a failure, and what failed is still worth reading.
    if (!result.is_failure()) {
      result = {"",
                "",
                result.outcome == "passed" ? "flaky" : earlier->outcome,
                earlier->message,
                earlier->details,
                earlier->output,
                {},
                0,
                result.seconds};
    }
    result.attempts = attempts;
  }
  result.id = id;
  result.file = post.step.file;
  if (id != result.file) result.markers = suite_.markers(id);
  result.start = std::max(0.0, ledger_.now() - result.seconds);
  result.device = post.seat.device;
  result.worker = static_cast<int>(index);
  ledger_.record(std::move(result));
}

// For what goes wrong between tests, in the end of a fixture that several of them share.
void Shift::blame_last_test(std::size_t index, const TestResult& problem) {
  const TestResult* last = ledger_.find(posts_[index].last_test);
  TestResult result = last != nullptr ? *last : TestResult{fmt::format("worker {}", index)};
  result.outcome = problem.outcome;
  result.message = "after it had ended: " + problem.message;
  result.details = trim(result.details + "\n\n" + problem.details);
  result.output += problem.output;
  ledger_.record(result);
}

void Shift::handle(std::size_t index, const Json& event) {
  Post& post = posts_[index];
  const std::string& kind = event.at("event").get_ref<const std::string&>();
  const double seconds = ledger_.now() - std::exchange(post.since, ledger_.now());
  if (kind == "result" && !post.step.tests.empty()) {
    post.last_test = post.step.tests.front();
    post.step.tests.erase(post.step.tests.begin());
    schedule_.finished(post.step.file, event.at("seconds"));
    record(index, post.last_test, event);
  } else if (kind == "idle") {
    schedule_.put_back(index, std::exchange(post.step.tests, {}));
    post.doing = Doing::nothing;
  } else if (kind == "begin") {
    post.doing = post.imports ? Doing::importing : Doing::testing;
  } else if (kind == "collected") {
    const std::string& file = post.step.file;
    if (!suite_.is_open(file))
      schedule_.add_tests(file, suite_.open(file, event, alone_), seconds, index);
    post.places[file] = suite_.places(file, event);
    post.doing = Doing::nothing;
  } else if (kind == "late") {
    blame_last_test(index, event);
  } else if (kind == "settled") {
    post.doing = Doing::leaving;
  } else if (kind == "folder") {
    post.folder = event;
  } else if (kind == "ready") {
    post.doing = Doing::nothing;
    if (suite_.is_listed()) return;
    suite_.list(event);
    suite_.fill(schedule_, alone_);
  }
}

void Shift::handle_failed_start(Post& post, TestResult end) {
  if (post.worker->status() == kPytestUsageError && !suite_.is_listed()) {
    // pytest ends so for a wrong argument, and for a conftest.py that raises.
    const bool is_conftest = contains(end.details, "conftest");
    if (!is_conftest)
      throw usage_error(
          "pytest refuses its arguments:\n  " + replace_all(end.details, "\n", "\n  "),
          "correct the paths, or what follows `--`");
    end.outcome = "error";
    end.message = "a conftest.py does not import";
  }
  const std::string folder = post.folder.is_null() ? "" : post.folder.value("path", "");
  const bool is_new = !contains(workshop_.avoided_folders, folder);
  if (folder.empty()) {
    end.id = "start-up on " + post.seat.device;
    ++post.failed_starts;
  } else {
    end.id = post.folder.value("id", "").empty() ? folder : post.folder.value("id", "");
    if (is_new) workshop_.avoided_folders.push_back(folder);
  }
  if (ledger_.find(end.id) == nullptr) ledger_.record(std::move(end));
}

void Shift::handle_end(std::size_t index) {
  Post& post = posts_[index];
  TestResult end = post.worker->describe_end();
  end.seconds = (post.stack_asked_at >= 0 ? post.stack_asked_at : ledger_.now()) - post.since;
  if (post.stack_asked_at >= 0) {
    end.outcome = "timeout";
    end.message = fmt::format("it did not end within {:.0f} s", end.seconds);
  }
  if (post.doing == Doing::starting) {
    handle_failed_start(post, end);
  } else if (post.doing == Doing::testing && !post.step.tests.empty()) {
    record(index, post.step.tests.front(), end);
    post.step.tests.erase(post.step.tests.begin());
  } else if (post.doing == Doing::importing && !suite_.is_open(post.step.file)) {
    end.message += ", while importing this file";
    record(index, post.step.file, end);
    suite_.give_up(post.step.file);
  } else if (post.doing == Doing::importing) {
    end.message += ", while importing its file";
    for (const std::string& id : schedule_.abandon(index)) record(index, id, end);
  } else if (post.doing != Doing::leaving ||
             (post.worker->status() > 128 && end.seconds < kSecondsToExit)) {
    blame_last_test(index, end);
    // One that dies before any test would die again.
    if (post.last_test.empty()) ++post.failed_starts;
    if (post.doing == Doing::settling && !post.step.file.empty() && !suite_.is_open(post.step.file))
      schedule_.add_file(post.step.file, 0);
  }
  schedule_.put_back(index, post.step.tests);
  schedule_.release(index);
  post.worker.reset();
  post.doing = Doing::gone;
}

}  // namespace jaxstack
