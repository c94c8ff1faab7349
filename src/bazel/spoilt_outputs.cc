#include "bazel/spoilt_outputs.h"

#include <cctype>
#include <map>
#include <sstream>

#include "bazel/action_graph.h"
#include "bazel/repositories.h"
#include "util/interrupt.h"
#include "util/timings.h"

namespace jaxstack {
namespace {

// Tells whether a compiler read a source that has been written or removed since.
class DependencyCheck {
 public:
  DependencyCheck(const fs::path& execution_root, std::int64_t since)
      : execution_root_(execution_root),
        output_base_(fs::canonical(output_base_above(execution_root))),
        since_(since) {}

  // Nothing for an output without a dependency file.
  std::optional<bool> is_spoilt(const fs::path& output) {
    const Strings files = dependencies_of(output);
    if (files.empty()) return std::nullopt;
    return std::any_of(files.begin(), files.end(), [&](const std::string& file) {
      const auto [known, is_new] = known_.try_emplace(file);
      if (is_new) known->second = was_written(file);
      return known->second;
    });
  }

 private:
  // Bazel knows the true digest of what it has generated or fetched.
  bool was_written(const std::string& file) const {
    const fs::path path = file_of_action(execution_root_, file);
    std::error_code absent;
    const fs::path real = fs::canonical(path, absent);
    struct stat info {};
    if (absent || stat(real.c_str(), &info) != 0) return true;
    return change_time(info) > since_ && relative_inside(real, output_base_).starts_with('/') &&
           !is_kept_by_bazel(real);
  }

  fs::path execution_root_;
  fs::path output_base_;
  std::int64_t since_;
  std::map<std::string, bool> known_;
};

}  // namespace

std::vector<fs::path> find_spoilt_outputs(const fs::path& execution_root, std::int64_t since,
                                          const std::vector<fs::path>& touched,
                                          const ReaderQuery& readers_of) {
  std::vector<fs::path> spoilt;
  if (!fs::is_directory(execution_root / "bazel-out")) return spoilt;
  std::set<std::string> names;
  for (const fs::path& file : touched) names.insert(file.filename());
  const WrittenOutputs written = list_written(execution_root, since, names);
  DependencyCheck dependencies(execution_root, since);
  std::vector<fs::path> undecided;
  for (const auto& [output, modified] : written.files) {
    const std::optional<bool> verdict = dependencies.is_spoilt(output);
    if (!verdict || *verdict) (verdict ? spoilt : undecided).push_back(output);
  }
  if (names.empty() || undecided.empty()) return spoilt;
  const auto readers =
      written.has_hidden_readers ? std::nullopt : readers_of({names.begin(), names.end()});
  for (const fs::path& output : undecided) {
    if (!readers || is_among(*readers, output.lexically_relative(execution_root)))
      spoilt.push_back(output);
  }
  return spoilt;
}

std::vector<fs::path> find_outdated_objects(const fs::path& execution_root,
                                            const Strings& headers) {
  std::map<std::string, std::int64_t> changed;
  for (const std::string& header : headers) {
    struct stat info {};
    changed[header] = lstat(header.c_str(), &info) == 0 ? change_time(info) : wall_clock();
  }
  std::map<std::string, std::int64_t> by_spelling;
  const auto time_of = [&](const std::string& path) {
    const auto [known, is_new] = by_spelling.try_emplace(path);
    const fs::path file = path;
    if (is_new && file.is_absolute()) {
      known->second = std::max(changed[fs::weakly_canonical(file)],
                               changed[fs::weakly_canonical(file.parent_path()) / file.filename()]);
    }
    return known->second;
  };
  std::vector<fs::path> objects;
  for (const WrittenOutput& output : list_written(execution_root, 0).files) {
    const Strings paths = dependencies_of(output.file);
    if (std::any_of(paths.begin(), paths.end(),
                    [&](const std::string& path) { return time_of(path) > output.modified; }))
      objects.push_back(output.file);
  }
  return objects;
}

std::optional<std::set<std::string>> outputs_in_action_graph(std::string_view json) {
  std::istringstream answer{std::string(json)};
  try {
    const ActionGraph graph =
        ActionGraph::read(answer, [](const std::string&, const ActionCommand&) { return 0U; });
    std::set<std::string> outputs;
    for (const ActionGraph::Node& action : graph.actions) {
      for (const ActionGraph::Id output : action.outputs) outputs.insert(graph.paths.at(output));
    }
    return outputs;
  } catch (const std::exception&) {
    throw_if_interrupted();
    return std::nullopt;
  }
}

}  // namespace jaxstack
