#include "testing/suite.h"

#include <unordered_map>

namespace jaxstack {
namespace {

constexpr const char* kMultiGpuMarker = "multiaccelerator";

}  // namespace

Listing Listing::read(const fs::path& path) {
  const Json content = Json::parse(read_file(path, std::size_t{2} << 30));
  Listing listing;
  for (const Json& file : content.at("files"))
    listing.files.push_back({file.at(0), file.at(1).get<std::string>()});
  std::unordered_map<std::string, int> uses;
  for (const Json& test : content.at("tests")) {
    const std::string id = test.at(0);
    const int use = ++uses[id];
    listing.tests.push_back({use == 1 ? id : fmt::format("{} ({})", id, use), test.at(1),
                             test.at(2), test.at(3), test.at(4)});
  }
  content.at("imported").get_to(listing.imported);
  content.at("passed_over").get_to(listing.passed_over);
  return listing;
}

bool Suite::wants(const TestFile& file) const {
  if (part_ == SuitePart::one_gpu && selection_.multi_gpu.has_file(file)) return false;
  // Shards must all collect the same.
  return selection_.allows(file) && (selection_.shard.count > 1 || selection_.is_due(file));
}

bool Suite::needs_all_gpus(const CollectedTest& test) const {
  return contains(test.markers, kMultiGpuMarker) || selection_.multi_gpu.has_test(test.id);
}

void Suite::describe_collection(const std::vector<TestFile>& files,
                                const std::vector<TestResult>& problems) {
  Strings lines;
  for (const CollectedTest& test : tests_) {
    if (!selection_.skipped.has_test(test.id)) lines.push_back(without_addresses(test.id));
    // With all GPUs it may have other parameters, and so fall to this shard.
    has_multi_gpu_tests_ = has_multi_gpu_tests_ || needs_all_gpus(test);
  }
  for (const TestFile& file : files)
    has_multi_gpu_tests_ = has_multi_gpu_tests_ || selection_.multi_gpu.has_file(file);
  for (const TestResult& problem : problems) lines.push_back(problem.outcome + " " + problem.id);
  std::sort(lines.begin(), lines.end());
  collection_ = short_digest(join(lines, "\n"));
}

void Suite::choose_tests(const TestFile& file, const std::vector<std::size_t>& indices) {
  Strings ids;
  for (const std::size_t index : indices) ids.push_back(tests_[index].id);
  const std::vector<bool> wanted = selection_.choose_tests(file, ids, collected_);
  const bool is_multi_gpu_file = selection_.multi_gpu.has_file(file);
  has_multi_gpu_tests_ = has_multi_gpu_tests_ || is_multi_gpu_file;
  if (is_multi_gpu_file && part_ == SuitePart::one_gpu) is_empty_ = false;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (!wanted[i]) continue;
    CollectedTest& test = tests_[indices[i]];
    const bool needs_all = is_multi_gpu_file || needs_all_gpus(test);
    has_multi_gpu_tests_ = has_multi_gpu_tests_ || needs_all;
    test.is_chosen = part_ == SuitePart::whole || needs_all == (part_ == SuitePart::all_gpus);
    is_empty_ = false;
  }
}

void Suite::list(Listing listing, const std::vector<TestResult>& problems, const fs::path& root) {
  is_listed_ = true;
  durations_ =
      selection_.shared_durations.empty() ? Durations::recorded(root) : selection_.shared_durations;
  tests_ = std::move(listing.tests);
  std::map<std::string, std::vector<std::size_t>> by_file;
  for (std::size_t i = 0; i < tests_.size(); ++i) {
    by_file[tests_[i].file].push_back(i);
    collected_.tests.insert(tests_[i].id);
  }
  for (const TestFile& file : listing.files) collected_.paths[file.name] = file.path;
  collected_.imported.insert(listing.imported.begin(), listing.imported.end());
  collected_.passed_over.insert(listing.passed_over.begin(), listing.passed_over.end());
  if (selection_.shard.count > 1) describe_collection(listing.files, problems);
  std::set<std::string> ours = {""};
  for (const TestFile& file : selection_.choose_files(std::move(listing.files))) {
    ours.insert(file.name);
    choose_tests(file, by_file[file.name]);
  }
  for (const TestResult& problem : problems) {
    if (!ours.contains(problem.file)) continue;
    is_empty_ = false;
    if (log_.find(problem.id) == nullptr) log_.record(problem);
  }
  log_.expect(static_cast<std::size_t>(std::count_if(
      tests_.begin(), tests_.end(),
      [&](const CollectedTest& test) { return test.is_chosen && log_.find(test.id) == nullptr; })));
}

std::vector<int> Suite::positions_in(const Listing& listing) {
  std::unordered_map<std::string_view, int> theirs;
  for (const CollectedTest& test : listing.tests) theirs.emplace(test.id, theirs.size());
  std::vector<int> positions(tests_.size(), -1);
  std::map<std::string_view, std::deque<std::size_t>> unmatched;  // By file.
  for (std::size_t i = 0; i < tests_.size(); ++i) {
    if (const auto node = theirs.extract(tests_[i].id)) {
      positions[i] = node.mapped();
    } else {
      unmatched[tests_[i].file].push_back(i);
    }
  }
  // Ids that hold an address or a time differ in each process, and keep their order.
  const auto function = [](const std::string& id) { return id.substr(0, id.find('[')); };
  for (const CollectedTest& test : listing.tests) {
    if (!theirs.contains(test.id)) continue;
    std::deque<std::size_t>& ours = unmatched[test.file];
    if (!ours.empty() && function(tests_[ours.front()].id) == function(test.id)) {
      positions[ours.front()] = theirs.at(test.id);
      ours.pop_front();
    } else if (log_.find(test.id) == nullptr && !selection_.skipped.has_test(test.id)) {
      log_.record(test.collected_unevenly());
    }
  }
  return positions;
}

std::vector<Schedule::Group> Suite::groups(const IsDue& is_due, std::size_t workers) const {
  std::vector<Schedule::Group> groups;
  std::map<std::pair<bool, std::string>, std::size_t> places;
  for (std::size_t i = 0; i < tests_.size(); ++i) {
    const CollectedTest& test = tests_[i];
    if (!test.is_chosen || !is_due(test)) continue;
    // One worker keeps pytest's order.
    const bool is_indivisible = workers == 1 || !test.group.empty();
    const std::string& name = is_indivisible ? test.group : test.file;
    const auto [place, is_new] =
        places.emplace(std::pair(is_indivisible, workers == 1 ? "" : name), groups.size());
    if (is_new) groups.push_back({{}, is_indivisible});
    groups[place->second].tests.push_back({i, durations_.of_test(test.file, test.id)});
  }
  return groups;
}

int Suite::most_reruns() const {
  int most = 0;
  for (const CollectedTest& test : tests_) most = std::max(most, test.reruns);
  return most;
}

bool Suite::is_complete() const {
  return is_listed_ && std::all_of(tests_.begin(), tests_.end(), [&](const CollectedTest& test) {
           return !test.is_chosen || log_.find(test.id) != nullptr;
         });
}

}  // namespace jaxstack
