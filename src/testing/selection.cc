#include "testing/selection.h"

#include <numeric>

namespace jaxstack {
namespace {

std::vector<std::size_t> ordered_by(std::size_t count,
                                    const std::function<bool(std::size_t, std::size_t)>& before) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), before);
  return order;
}

// For each file its recorded seconds, or a guess from its size.
std::vector<double> estimate_files(const std::vector<TestFile>& files, const Durations& durations) {
  std::vector<double> sizes;
  // Until something is known, a second for each 10 KB.
  double known_seconds = 1e-3;
  double known_bytes = 10;
  for (const TestFile& file : files) {
    std::error_code failure;
    const std::uintmax_t size = fs::file_size(file.path, failure);
    sizes.push_back(failure ? 1 : static_cast<double>(size + 1));
    if (const std::optional<double> seconds = durations.of_file(file.name)) {
      known_seconds += *seconds;
      known_bytes += sizes.back();
    }
  }
  for (std::size_t i = 0; i < files.size(); ++i)
    sizes[i] = durations.of_file(files[i].name).value_or(sizes[i] * known_seconds / known_bytes);
  return sizes;
}

// The names that `only` has for a file. A folder's failure stands for each file in it.
std::set<std::string> names_due(const Selection& selection, const TestFile& file) {
  if (selection.only.empty()) return {""};
  std::error_code ignored;
  std::set<std::string> names;
  for (fs::path path = fs::weakly_canonical(file.path, ignored); path.has_relative_path();
       path = path.parent_path()) {
    if (const auto found = selection.only.find(path); found != selection.only.end())
      names.insert(found->second.begin(), found->second.end());
  }
  return names;
}

}  // namespace

std::string without_addresses(std::string id) {
  constexpr std::size_t kFewestDigits = 9;
  for (std::size_t at = id.find("0x"); at != std::string::npos; at = id.find("0x", at + 2)) {
    const std::size_t end = std::min(id.find_first_not_of("0123456789abcdef", at + 2), id.size());
    if (end - at - 2 >= kFewestDigits) id.erase(at + 2, end - at - 2);
  }
  return id;
}

Shard Shard::parse(const std::string& text) {
  const Strings parts = split(text, "/ ");
  const auto number = [&](std::size_t i) {
    const bool is_whole = parts.size() == 2 && parts[i].size() < 6 &&
                          parts[i].find_first_not_of("0123456789") == std::string::npos;
    return is_whole ? std::stoi(parts[i]) : 0;
  };
  if (number(0) >= 1 && number(0) <= number(1)) return {number(0), number(1)};
  throw usage_error(fmt::format("--shard cannot be `{}`", text),
                    "write I/N, with I from 1 to N; for Slurm, use --array=1-N");
}

bool Selection::allows(const TestFile& file) const {
  const auto is_in_name = [&](const std::string& part) { return contains(file.name, part); };
  return !skipped.has_file(file) &&
         (filters.empty() || std::any_of(filters.begin(), filters.end(), is_in_name));
}

bool Selection::is_due(const TestFile& file) const { return !names_due(*this, file).empty(); }

std::vector<TestFile> Selection::choose_files(std::vector<TestFile> files) {
  std::erase_if(files, [&](const TestFile& file) { return !allows(file); });
  std::sort(files.begin(), files.end(),
            [](const TestFile& a, const TestFile& b) { return a.name < b.name; });
  const std::vector<double> weights = shard.count == 1 ? std::vector<double>(files.size())
                                                       : estimate_files(files, shared_durations);
  const double share = std::accumulate(weights.begin(), weights.end(), 0.0) / shard.count;
  std::vector<double> loads(static_cast<std::size_t>(shard.count));
  std::vector<TestFile> ours;
  std::string division;
  for (const std::size_t i : ordered_by(
           files.size(), [&](std::size_t a, std::size_t b) { return weights[a] > weights[b]; })) {
    // Whole files share their fixtures, but a heavy one would tip the balance.
    const bool is_split = weights[i] > share / 4;
    const auto lightest = std::min_element(loads.begin(), loads.end());
    const auto owner = is_split ? 0 : lightest - loads.begin() + 1;
    if (is_split) split_files.insert(files[i].name);
    *lightest += is_split ? 0 : weights[i];
    division += fmt::format("{} {}\n", files[i].name, owner);
    if ((is_split || owner == shard.index) && is_due(files[i])) ours.push_back(files[i]);
  }
  partition = short_digest(division);
  return ours;
}

std::vector<bool> Selection::choose_tests(const TestFile& file, const Strings& ids,
                                          const Collected& collected) const {
  std::vector<bool> chosen(ids.size(), true);
  if (split_files.contains(file.name)) {
    // By name, since machines may collect them in different orders.
    Strings names;
    for (const std::string& id : ids) names.push_back(without_addresses(id));
    int place = 0;
    for (const std::size_t i : ordered_by(
             ids.size(), [&](std::size_t a, std::size_t b) { return names[a] < names[b]; })) {
      chosen[i] = place++ % shard.count + 1 == shard.index;
    }
  }
  bool takes_all = false;
  std::set<std::string> due;
  for (const std::string& name : names_due(*this, file)) {
    const std::string id = file.name + name;
    const Strings parts = name.empty() ? Strings() : collected.within(id);
    // A test that is no longer there may have been renamed.
    takes_all = takes_all || name.empty() || (parts.empty() && !collected.may_hold(id));
    due.insert(id);
    due.insert(parts.begin(), parts.end());
  }
  for (std::size_t i = 0; i < ids.size(); ++i)
    chosen[i] = chosen[i] && !skipped.has_test(ids[i]) && (takes_all || due.contains(ids[i]));
  return chosen;
}

}  // namespace jaxstack
