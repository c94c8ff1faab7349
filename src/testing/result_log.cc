#include "testing/result_log.h"

#include <fcntl.h>

#include <fstream>
#include <random>

#include "util/secrets.h"

namespace jaxstack {
namespace {

// Version 1 does not say what its tests ran on.
constexpr int kJournalVersion = 2;

// Without the inode, which differs in each container of one image.
std::string size_and_time(const std::string& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) return "";
  return fmt::format("{} {}.{}", info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

Error changed_since(const std::string& what) {
  return usage_error(what + " changed since the interrupted run, so its results no longer count",
                     "leave out --resume");
}

void check_header(Json header, const RunIdentity& identity, const fs::path& journal) {
  if (!header.is_object() || header["version"] > kJournalVersion) {
    throw usage_error(fmt::format("{} holds no run to resume", journal.parent_path().string()),
                      "leave out --resume, or name that run's --report-dir");
  }
  if (header["request"] != Json::parse(to_line(identity.request))) {
    throw usage_error("the interrupted run was for other tests: " + header["request"].dump(),
                      "repeat its command with --resume, or leave out --resume");
  }
  if (!header["subject"].is_object()) throw changed_since("jaxstack has");
  const Json::object_t subject = Json::parse(to_line(identity.subject));
  const Strings changed = differing_keys(header["subject"].get<Json::object_t>(), subject);
  if (!changed.empty()) throw changed_since(summarize(changed));
}

fs::path staged_path(const fs::path& journal) { return journal.string() + ".new"; }

}  // namespace

ResultLog::ResultLog(const Console& console, fs::path journal, const RunIdentity& identity,
                     bool resume)
    : console_(console), path_(std::move(journal)), is_in_place_(resume) {
  if (!resume) {
    journal_ = std::make_shared<File>(File::create(staged_path(path_), 0644));
    seed_ = std::random_device()();
    write({{"version", kJournalVersion},
           {"request", identity.request},
           {"subject", identity.subject},
           {"seed", seed_}});
    return;
  }
  journal_ = std::make_shared<File>(open(path_.c_str(), O_RDWR | O_CLOEXEC), path_);
  replay(identity);
  journal_size_ = journal_->size();
  // The last line may have been cut short.
  journal_->write_at(journal_size_++, "\n");
  console.note(fmt::format("Resuming after {} results", results_.size()));
}

void ResultLog::replay(const RunIdentity& identity) {
  std::ifstream lines(path_);
  std::string line;
  std::getline(lines, line);
  const Json header = Json::parse(line, nullptr, false);
  check_header(header, identity, path_);
  seed_ = header.value("seed", 0U);
  for (std::uint64_t offset = line.size() + 1; std::getline(lines, line);
       offset += line.size() + 1) {
    const Json entry = Json::parse(line, nullptr, false);
    if (entry.contains("loaded")) {
      for (const auto& [path, signature] : entry.at("loaded").items()) {
        if (signature != size_and_time(path)) throw changed_since(path + " has");
        loaded_[path] = signature;
      }
    }
    if (entry.contains("log")) worker_logs_.insert(entry.at("log").get<std::string>());
    // What stopped a worker from starting may have been mended.
    if (!entry.contains("outcome") || entry.value("id", "").starts_with("start-up on ")) continue;
    keep(entry, {journal_, offset, line.size()});
    earlier_seconds_ =
        std::max(earlier_seconds_, entry.value("start", 0.0) + entry.value("seconds", 0.0));
  }
}

void ResultLog::replace_old_run() {
  if (std::exchange(is_in_place_, true)) return;
  std::ifstream lines(path_);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(R"({"log":)")) continue;
    const Json entry = Json::parse(line, nullptr, false);
    const fs::path name = entry.is_object() ? entry.value("log", "") : "";
    if (name.has_filename() && !worker_logs_.contains(name))
      fs::remove(path_.parent_path() / name.filename());
  }
  move_into_place(staged_path(path_), path_);
}

double ResultLog::now() const {
  return earlier_seconds_ +
         std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
}

StoredLine ResultLog::write(const Json& entry) {
  const std::string line = to_line(entry) + "\n";
  journal_->write_at(journal_size_, line);
  return {journal_, std::exchange(journal_size_, journal_size_ + line.size()), line.size()};
}

void ResultLog::keep(TestResult result, StoredLine line) {
  result.leave_text_in(std::move(line));
  const auto [found, is_new] = indices_.emplace(result.id, results_.size());
  if (is_new) results_.emplace_back();
  failures_ =
      failures_ + (result.is_failure() ? 1 : 0) - (results_[found->second].is_failure() ? 1 : 0);
  results_[found->second] = std::move(result);
}

void ResultLog::record(TestResult result) {
  for (std::string* text :
       {&result.message, &result.details, &result.output, &result.pytest_reports})
    *text = hide_secrets(*text);
  for (Strings& property : result.properties) {
    for (std::string& text : property) text = hide_secrets(text);
  }
  Json entry = result;
  if (!result.pytest_reports.empty()) entry["reports"] = result.pytest_reports;
  if (result.is_failure() && on_failure_) on_failure_(result);
  const StoredLine line = write(entry);
  if (result.is_failure() || result.outcome == "flaky") {
    console_.transient("");
    console_.note(fmt::format("{} {}: {}", upper(result.outcome), result.id,
                              result.message.substr(0, result.message.find('\n'))));
  }
  keep(std::move(result), line);
}

const TestResult* ResultLog::find(const std::string& id) const {
  const auto found = indices_.find(id);
  return found == indices_.end() ? nullptr : &results_[found->second];
}

void ResultLog::note_loaded(const Strings& paths) {
  Json signatures = Json::object();
  for (const std::string& path : paths) {
    if (!loaded_.contains(path)) signatures[path] = loaded_[path] = size_and_time(path);
  }
  if (!signatures.empty()) write({{"loaded", signatures}});
}

std::map<std::string, bool> ResultLog::loaded_files() const {
  std::map<std::string, bool> files;
  for (const auto& [path, signature] : loaded_) files[path] = signature == size_and_time(path);
  return files;
}

void ResultLog::note_worker_log(const fs::path& path) {
  if (worker_logs_.insert(path.filename()).second) write({{"log", path.filename()}});
}

void ResultLog::show_progress() {
  // In a log, a line each half minute shows that the run is alive.
  if (now() - std::max(shown_at_, earlier_seconds_) < (console_.interactive() ? 0.2 : 30)) return;
  shown_at_ = now();
  const std::string line =
      expected_ == 0 ? fmt::format("{:.0f} s: collecting", now())
                     : fmt::format("{:.0f} s: {} of {} tests, {} failing", now(), results_.size(),
                                   std::max(expected_, results_.size()), failures_);
  if (console_.interactive()) {
    console_.transient(line);
  } else {
    console_.note(line);
  }
}

}  // namespace jaxstack
