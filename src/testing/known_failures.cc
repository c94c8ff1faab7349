#include "testing/known_failures.h"

#include <fcntl.h>

#include "util/lock.h"

namespace jaxstack {
namespace {

constexpr int kKnownFailuresVersion = 1;

using FailureKey = std::tuple<fs::path, std::string, std::string>;

FailureKey key_of_failure(const KnownFailure& failure) {
  return {failure.path, failure.name, failure.backend};
}

fs::path canonical_if_possible(const fs::path& path) {
  std::error_code failure;
  const fs::path canonical = fs::weakly_canonical(path, failure);
  return failure ? path : canonical;
}

// Nothing for a pass, and for an argument that names no test.
std::optional<KnownFailure> failure_from(const TestResult& result, const Collected& collected,
                                         const Json& run) {
  if (!result.is_failure() || result.message == kNoSuchTest) return std::nullopt;
  KnownFailure failure = {"",
                          result.id,
                          run.value("backend", ""),
                          result.id,
                          false,
                          run.value("started", 0.0),
                          collected.tests.size()};
  const auto path = collected.paths.find(result.file.empty() ? result.id : result.file);
  if (path != collected.paths.end() && result.id.starts_with(path->first)) {
    failure.path = canonical_if_possible(path->second);
    failure.name = result.id.substr(path->first.size());
  }
  return failure;
}

// Paths are from the folder, so that a checkout can be moved or copied.
std::string line_of_failure(const KnownFailure& failure, const fs::path& folder) {
  Json entry = {{"path", failure.path.empty() ? "" : failure.path.lexically_relative(folder)},
                {"name", failure.name},
                {"backend", failure.backend},
                {"id", failure.id},
                {"started", failure.started}};
  if (failure.is_untried) entry["untried"] = true;
  if (failure.path.empty()) entry["tests"] = failure.tests;
  return to_line(entry) + "\n";
}

// A later entry replaces an earlier one.
Failures without_repeats(const Failures& failures) {
  std::map<FailureKey, KnownFailure> by_key;
  for (const KnownFailure& failure : failures) by_key[key_of_failure(failure)] = failure;
  Failures unique;
  unique.reserve(by_key.size());
  for (const auto& entry : by_key) unique.push_back(entry.second);
  return unique;
}

// Earlier releases kept nothing but the reports.
Failures failures_in_reports(const fs::path& folder) {
  std::vector<fs::path> folders = {folder};
  for (const fs::path& entry : list_directory(folder)) {
    if (matches_any({"shard-*-of-*"}, entry.filename())) folders.push_back(entry);
  }
  Failures failures;
  for (const fs::path& place : folders) {
    TestReport report;
    try {
      report = TestReport::load(place);
    } catch (const Error&) {
      continue;
    }
    if (report.is_placeholder()) continue;
    const Collected collected = Collected::from_results(report);
    for (const TestResult& test : report.tests) {
      if (const auto failure = failure_from(test, collected, report.run))
        failures.push_back(*failure);
    }
  }
  return without_repeats(failures);
}

// Weighs each known failure against one run.
class Settler {
 public:
  Settler(const TestReport& report, const Collected& collected, bool is_retest)
      : report_(report),
        collected_(collected),
        backend_(report.run.value("backend", "")),
        is_retest_(is_retest) {
    for (const TestResult& test : report.tests) results_[test.id] = &test;
    for (const auto& [name, path] : collected.paths) names_[canonical_if_possible(path)] = name;
  }

  void weigh(KnownFailure failure) {
    std::error_code ignored;
    // Merged reports may be older than the failure.
    const bool is_later =
        report_.run.contains("shards") && failure.started > report_.run.value("started", 0.0);
    if (is_later) {
      settlement_.known.push_back(failure);
      if (!fails_again(failure.id)) settlement_.remaining.push_back(failure.id);
    } else if (failure.path.empty()) {
      weigh_run(failure);
    } else if (!fs::exists(failure.path, ignored)) {
      drop(failure, "its file no longer exists");
    } else if (failure.backend != backend_ && !failure.backend.empty()) {
      keep(failure, fmt::format(" (on {})", failure.backend));
    } else if (fs::is_directory(failure.path, ignored)) {
      weigh_folder(failure);
    } else if (const auto file = names_.find(failure.path); file != names_.end()) {
      failure.id = file->second + failure.name;
      weigh_test(failure, file->second);
    } else {
      keep(failure);
    }
  }

  Settlement finish() {
    for (const TestResult& test : report_.tests) {
      if (const auto failure = failure_from(test, collected_, report_.run))
        settlement_.known.push_back(*failure);
    }
    settlement_.known = without_repeats(settlement_.known);
    return std::move(settlement_);
  }

 private:
  const TestResult* result_of(const std::string& id) const {
    const auto found = results_.find(id);
    return found == results_.end() || found->second->message == kNoSuchTest ? nullptr
                                                                            : found->second;
  }

  bool fails_again(const std::string& id) const {
    return result_of(id) != nullptr && result_of(id)->is_failure();
  }

  void keep(const KnownFailure& failure, const std::string& remark = "") {
    settlement_.known.push_back(failure);
    settlement_.remaining.push_back(failure.id +
                                    (failure.is_untried ? " (it did not import)" : remark));
  }

  void drop(const KnownFailure& failure, const char* reason) {
    settlement_.gone[failure.id] = reason;
  }

  // No one test is to blame, so it takes as large a run to clear it.
  void weigh_run(const KnownFailure& failure) {
    if (fails_again(failure.id)) return;
    const bool is_as_large =
        collected_.tests.size() >= failure.tests || (is_retest_ && collected_.passed_over.empty());
    if (is_as_large && report_.run.value("complete", false)) {
      drop(failure, "it did not happen again");
    } else {
      keep(failure);
    }
  }

  void weigh_folder(const KnownFailure& failure) {
    if (fails_again(failure.id)) return;
    bool is_entered = false;
    for (const auto& [path, name] : names_) {
      if (!path.string().starts_with((failure.path / "").string()) || fs::is_directory(path))
        continue;
      is_entered = true;
      weigh_test({path, "", failure.backend, name, true}, name);
    }
    if (!is_entered) keep(failure);
  }

  void weigh_test(const KnownFailure& failure, const std::string& file) {
    const TestResult* result = result_of(failure.id);
    const Strings parts = collected_.within(failure.id);
    if (result != nullptr && (result->is_failure() || parts.empty())) {
      if (failure.is_untried) return;
      if (result->outcome == "skipped") keep(failure, " (skipped)");
      if (result->outcome == "xfailed") drop(failure, "it is now expected to fail");
      return;
    }
    if (!collected_.imported.contains(file) || collected_.may_hold(failure.id))
      return keep(failure);
    if (!parts.empty()) {
      // A class or a file that now imports stands for each of its tests.
      for (const std::string& id : parts) {
        if (result_of(id) != nullptr) continue;
        keep({failure.path, id.substr(file.size()), failure.backend, id, true});
        settlement_.untried.push_back(id);
      }
    } else if (collected_.is_exhaustive) {
      drop(failure, "its file no longer has it");
    } else {
      keep(failure);
    }
  }

  const TestReport& report_;
  const Collected& collected_;
  std::string backend_;
  bool is_retest_;
  std::map<std::string_view, const TestResult*> results_;
  std::map<fs::path, std::string> names_;
  Settlement settlement_;
};

}  // namespace

Collected Collected::from_results(const TestReport& report) {
  Collected collected;
  collected.is_exhaustive = false;
  // The report may come from another machine.
  std::error_code ignored;
  fs::path root = report.run.value("root", "");
  if (!fs::is_directory(root, ignored)) root = fs::current_path();
  for (const TestResult& test : report.tests) {
    if (test.file.empty()) continue;
    collected.paths.try_emplace(test.file, root / test.file);
    if (test.id == test.file) continue;
    collected.imported.insert(test.file);
    collected.tests.insert(test.id);
  }
  return collected;
}

Strings Collected::within(const std::string& id) const {
  const std::string prefix = id + "::";
  Strings found;
  for (const std::set<std::string>* ids : {&tests, &passed_over}) {
    for (auto at = ids->lower_bound(prefix); at != ids->end() && at->starts_with(prefix); ++at)
      found.push_back(*at);
  }
  return found;
}

bool Collected::may_hold(const std::string& id) const {
  for (std::size_t end = id.find("::"); end != std::string::npos; end = id.find("::", end + 2)) {
    if (passed_over.contains(id.substr(0, end))) return true;
  }
  return tests.contains(id) || passed_over.contains(id);
}

Settlement Settlement::of(const Failures& before, const TestReport& report,
                          const Collected& collected, bool is_retest) {
  Settler settler(report, collected, is_retest);
  for (const KnownFailure& failure : before) settler.weigh(failure);
  return settler.finish();
}

Failures KnownFailures::load() const {
  if (!fs::exists(file_)) return failures_in_reports(file_.parent_path());
  Failures failures;
  for (const std::string& line : read_lines(file_)) {
    try {
      const Json entry = Json::parse(line);
      if (entry.value("version", 0) > kKnownFailuresVersion)
        throw usage_error(file_.string() + " is from a later jaxstack", "upgrade, or delete it");
      if (entry.contains("version")) continue;
      const std::string path = entry.at("path");
      failures.push_back({path.empty() ? "" : resolve_path(file_.parent_path(), "./" + path),
                          entry.at("name"), entry.at("backend"), entry.at("id"),
                          entry.value("untried", false), entry.value("started", 0.0),
                          entry.value("tests", std::size_t{0})});
    } catch (const Json::exception&) {
      if (!trim(line).empty())
        Console::warn(file_.string() + " has a damaged line, so a known failure may be lost",
                      "run all the tests once");
    }
  }
  return without_repeats(failures);
}

void KnownFailures::save(const Failures& failures) const {
  std::string text = to_line({{"version", kKnownFailuresVersion}}) + "\n";
  for (const KnownFailure& failure : failures)
    text += line_of_failure(failure, file_.parent_path());
  write_file(file_, text);
}

void KnownFailures::create() const {
  const FileLock lock(file_.string() + ".lock", console_);
  save(load());
}

void KnownFailures::add(const TestResult& failure, const Collected& collected,
                        const Json& run) const {
  const std::optional<KnownFailure> known = failure_from(failure, collected, run);
  // A test may have deleted the folder.
  if (!known || !exists()) return;
  const FileLock lock(file_.string() + ".lock", console_);
  const File file(open(file_.c_str(), O_WRONLY | O_CLOEXEC), file_);
  file.write_at(file.size(), line_of_failure(*known, file_.parent_path()));
}

Settlement KnownFailures::settle(TestReport& report, const Collected& collected,
                                 bool is_retest) const {
  fs::create_directories(file_.parent_path());
  const FileLock lock(file_.string() + ".lock", console_);
  Settlement settlement = Settlement::of(load(), report, collected, is_retest);
  save(settlement.known);
  report.run["known_failures"] = {{"remaining", settlement.remaining}, {"gone", settlement.gone}};
  return settlement;
}

}  // namespace jaxstack
