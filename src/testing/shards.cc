// Each shard's report says what it is a part of. All must have the same `run.identity`. Of
// `run.code`, each has only the files that its own tests loaded, and no two may disagree on one.

#include "testing/shards.h"

#include <random>

#include "util/hash.h"

namespace jaxstack {
namespace {

// Empty for the system's own files, in which the machines of one run may differ.
std::string portable_name(const std::string& path, const PytestSetup& setup) {
  constexpr std::string_view kPackages = "-packages/";
  if (const std::size_t at = path.rfind(kPackages); at != std::string::npos)
    return path.substr(at + kPackages.size());
  if (matches_any({"/usr/lib*", "/lib/*", "/lib64/*"}, path)) return "";
  if (const std::string inner = relative_inside(path, setup.root); inner != path)
    return "./" + inner;
  std::string shortest = path;
  for (const std::string& folder : setup.import_path) {
    const std::string inner = relative_inside(path, folder);
    if (inner.size() < shortest.size()) shortest = inner;
  }
  return shortest;
}

// What the shards that were read so far agree on.
class ShardAgreement {
 public:
  void add(const fs::path& path, const Json& run) {
    Json::object_t facts = run.value("identity", Json::object());
    Strings differing;
    fs::path other = whole_;
    // A shard that did not get through its tests may say less, and fails the run by itself.
    if (facts.empty() || !run.value("complete", false)) {
      facts.erase(kCollectionFact);
    } else if (whole_.empty()) {
      whole_ = path;
      whole_facts_ = facts;
    } else {
      differing = differing_keys(whole_facts_, facts);
    }
    facts.merge(run.value("code", Json::object_t()));
    facts["the backend"] = run.value("backend", "");
    for (const auto& [name, value] : facts) {
      const auto& [first, owner] = seen_.try_emplace(name, value, path).first->second;
      if (first == value || contains(differing, name)) continue;
      if (differing.empty()) other = owner;
      differing.push_back(name);
    }
    if (!differing.empty()) {
      throw usage_error(fmt::format("{} and {} are not parts of one run; they differ in {}",
                                    other.string(), path.string(), summarize(differing, 6)),
                        "run every shard again, with the same command on the same code and build");
    }
    const std::string partition = run.value("partition", "");
    if (partition_.empty()) partition_ = partition;
    if (!partition.empty() && partition != partition_) {
      throw usage_error(path.string() + " is from a shard that divided the tests in another way",
                        "give every shard the same tests, lists and --durations");
    }
  }

 private:
  std::map<std::string, std::pair<Json, fs::path>> seen_;
  fs::path whole_;  // The first shard that ran all of its tests.
  Json::object_t whole_facts_;
  std::string partition_;
};

// Its number, which it adds to `seen`. `count` is that of the shards before it, or 0.
int take_shard_number(const fs::path& path, const TestReport& part, int count,
                      std::set<int>& seen) {
  if (part.is_placeholder()) {
    throw Error(path.string() + " is from a run that has not ended",
                "wait for it, or finish it with --resume");
  }
  const Json shard = part.run.value("shard", Json());
  const auto refusal = [&](const std::string& reason) {
    return usage_error(
        fmt::format("{} is not another shard of the same run: {}", path.string(), reason),
        "name each report of `--shard I/N` once");
  };
  if (!shard.is_array()) throw refusal("it is no shard");
  const int number = shard.at(0);
  if (count != 0 && shard.at(1) != count)
    throw refusal(fmt::format("it is one of {}, not of {}", shard.at(1).dump(), count));
  if (!seen.insert(number).second) throw refusal(fmt::format("shard {} came before", number));
  return number;
}

}  // namespace

Json describe_code(const ResultLog& log, const PytestSetup& setup) {
  Json code = Json::object();
  std::set<fs::path> project_folders;
  const auto add = [&](const std::string& path, bool is_as_loaded) {
    const std::string name = portable_name(path, setup);
    std::error_code ignored;
    if (name.empty() || code.contains(name) || !fs::is_regular_file(path, ignored)) return;
    if (name.starts_with("./")) project_folders.insert(fs::path(path).parent_path());
    try {
      code[name] = is_as_loaded ? crc64_of(File::open(path))
                                : fmt::format("changed in run {}", std::random_device()());
    } catch (const Error&) {
      code[name] = "unreadable";
    }
  };
  for (const auto& [path, is_as_loaded] : log.loaded_files()) add(path, is_as_loaded);
  // Another shard's tests may import these, or run them as programs.
  for (const fs::path& folder : std::set(project_folders)) {
    for (const fs::path& path : list_directory(folder)) {
      if (path.extension() == ".py" || path.extension() == ".so") add(path, true);
    }
  }
  return code;
}

std::string tracked_files_digest(const Runner& runner, const fs::path& folder) {
  if (!runner.variables().find_program("git")) return "";
  const Outcome tree = runner.query({{"git", "rev-parse", "HEAD:./"}, folder});
  if (!tree.ok()) return "";
  const Outcome changes = runner.query(
      {{"git", "diff-index", "--patch", "--full-index", "--relative", "HEAD"}, folder});
  return changes.ok() ? short_digest(tree.out + changes.out) : "";
}

TestReport merge_shards(const std::vector<fs::path>& paths,
                        const std::shared_ptr<const File>& spool) {
  TestReport merged;
  ShardAgreement agreement;
  std::set<int> seen;
  std::map<std::string, std::size_t> indices;
  std::vector<TestResult> problems;
  int count = 0;
  for (const fs::path& path : paths) {
    TestReport part = TestReport::load(path, spool);
    const int number = take_shard_number(path, part, count, seen);
    agreement.add(path, part.run);
    if (count == 0) merged.run = part.run;
    count = part.run.at("shard").at(1);
    const bool is_complete = part.run.value("complete", false);
    if (count > 1 && is_complete && !part.run.contains("identity")) {
      problems.push_back({fmt::format("shard {}/{}", number, count), "", "error",
                          "an earlier jaxstack wrote its report, which does not say what was "
                          "collected and run; run this shard again"});
    }
    merged.run["seconds"] =
        std::max(merged.run.value("seconds", 0.0), part.run.value("seconds", 0.0));
    merged.run["started"] =
        std::min(merged.run.value("started", 0.0), part.run.value("started", 0.0));
    merged.run["complete"] = merged.run.value("complete", false) && is_complete;
    for (const char* key : {"backend", "devices", "receipts"})
      merged.run["shards"][std::to_string(number)][key] = part.run[key];
    for (TestResult& test : part.tests) {
      test.device = fmt::format("shard {}: {}", number, test.device);
      // A file that does not import fails in each shard that shares it. The worst result counts.
      const auto [index, is_new] = indices.emplace(test.id, merged.tests.size());
      if (is_new) {
        merged.tests.push_back(std::move(test));
      } else if (test.is_worse_than(merged.tests[index->second])) {
        merged.tests[index->second] = std::move(test);
      }
    }
  }
  merged.run["shard"] = nullptr;
  for (const char* key : {"accepted_by_suite", "code", "known_failures"}) merged.run.erase(key);
  for (int shard = 1; shard <= count; ++shard) {
    if (seen.contains(shard)) continue;
    problems.push_back(
        {fmt::format("shard {}/{}", shard, count), "", "error", "its report is missing"});
  }
  if (!problems.empty()) merged.run["complete"] = false;
  merged.tests.insert(merged.tests.end(), problems.begin(), problems.end());
  return merged;
}

}  // namespace jaxstack
