// A build that jaxstack has not watched leaves no record of what its sources were. But an output is
// spoilt only if a file that it read was written after its action began, and the undoing of an edit
// is a write too. So an output is doubted if one of its files was written after the output itself,
// or after the start of the last build if it is of that one.
//
// That costs nothing after an ordinary edit, whose readers Bazel makes again anyway. It costs their
// compiles once if a file was written back as it was, since nothing can tell that from the fault.

#include "bazel/unwatched_builds.h"

#include <fstream>

#include "bazel/action_graph.h"
#include "bazel/bazel_call.h"
#include "bazel/outputs.h"
#include "sources/touched.h"
#include "util/interrupt.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

// Beside the outputs, so that a new clone at the same place still trusts them.
fs::path watched_note(const fs::path& output_base) { return output_base / "jaxstack-watched"; }

std::int64_t modified_at(const fs::path& file) {
  struct stat info {};
  return stat(file.c_str(), &info) == 0 ? modification_time(info) : 0;
}

std::int64_t watched_until(const Workspace& workspace, const fs::path& output_base) {
  if (const auto note = load_state(watched_note(output_base), 1))
    return note->value("until", std::int64_t{0});
  // Releases without that note watched their builds too.
  std::int64_t until = 0;
  for (const fs::path& file : list_directory(workspace.state() / "last-build"))
    until = std::max(until, modified_at(file));
  return until;
}

// When each of some sources was last written.
class SourceWrites {
 public:
  SourceWrites(fs::path execution_root, const std::vector<fs::path>& files)
      : execution_root_(std::move(execution_root)) {
    for (const fs::path& file : files) {
      struct stat link {};
      struct stat info {};
      if (lstat(file.c_str(), &link) != 0 || stat(file.c_str(), &info) != 0) continue;
      const fs::path real = fs::weakly_canonical(file);
      latest_ = std::max(latest_, times_[real] = std::max(change_time(link), change_time(info)));
      names_.insert({file.filename(), real.filename()});
    }
  }

  const std::set<std::string>& names() const { return names_; }
  std::int64_t latest() const { return latest_; }

  // Of an action's path; zero if it is none of them.
  std::int64_t time_of(const std::string& path) {
    if (!names_.contains(path.substr(path.rfind('/') + 1))) return 0;
    const auto [known, is_new] = by_spelling_.try_emplace(path);
    if (is_new) known->second = times_[fs::weakly_canonical(file_of_action(execution_root_, path))];
    return known->second;
  }

  // For each output of the commands' actions, the latest write of an input.
  // Nothing if Bazel does not tell.
  std::optional<std::map<std::string, std::int64_t>> of_outputs(
      const Runner& runner, const std::vector<BazelCommand>& commands, const fs::path& scratch) {
    std::map<std::string, std::int64_t> latest;
    for (const BazelCommand& command : commands) {
      if (command.targets.empty()) return std::nullopt;
      try {
        const ScratchFile answer(scratch);
        write_actions(runner, command,
                      {"--output=jsonproto", "--include_commandline=false",
                       fmt::format("deps(set(\"{}\"))", join(command.targets, "\" \""))},
                      scratch);
        std::ifstream stream(scratch);
        add_outputs(
            ActionGraph::read(stream, [](const std::string&, const ActionCommand&) { return 0U; }),
            latest);
      } catch (const std::exception&) {
        throw_if_interrupted();
        return std::nullopt;
      }
    }
    return latest;
  }

 private:
  void add_outputs(const ActionGraph& graph, std::map<std::string, std::int64_t>& latest) {
    std::vector<std::int64_t> times(graph.paths.size());
    std::transform(graph.paths.begin(), graph.paths.end(), times.begin(),
                   [&](const std::string& path) { return time_of(path); });
    for (const ActionGraph::Node& action : graph.actions) {
      std::int64_t time = 0;
      for (const ActionGraph::Id input : graph.inputs_of(action))
        time = std::max(time, times[input]);
      for (const ActionGraph::Id output : action.outputs) latest[graph.paths.at(output)] = time;
    }
  }

  fs::path execution_root_;
  std::map<fs::path, std::int64_t> times_;
  std::map<std::string, std::int64_t> by_spelling_;
  std::set<std::string> names_;
  std::int64_t latest_ = 0;
};

// An output may be a folder.
std::int64_t time_of_output(const std::map<std::string, std::int64_t>& times, fs::path output) {
  while (output.has_parent_path() && !times.contains(output)) output = output.parent_path();
  return output.has_parent_path() ? times.at(output) : 0;
}

}  // namespace

std::vector<fs::path> find_unwatched_spoilt(const Runner& runner, const Workspace& workspace,
                                            const std::vector<Source>& sources,
                                            const std::vector<BazelCommand>& commands) {
  const fs::path& output_base = commands.at(0).output_base;
  const std::int64_t trusted = watched_until(workspace, output_base);
  std::vector<fs::path> spoilt;
  for (const fs::path& root : list_directory(output_base / "execroot")) {
    // Every build writes this file when its actions start.
    const fs::path status = root / "bazel-out/volatile-status.txt";
    if (modified_at(status) <= trusted) continue;
    bazel_output_base(runner, commands[0]);
    const std::int64_t last_start = modified_at(status);
    // A restored copy of an output base has new change times, but the same modification times.
    std::vector<WrittenOutput> outputs = list_written(root, trusted).files;
    std::erase_if(outputs, [&](const WrittenOutput& output) { return output.modified <= trusted; });
    const auto begun = [&](const WrittenOutput& output) {
      return std::min(output.modified, last_start);
    };
    std::int64_t earliest = std::numeric_limits<std::int64_t>::max();
    for (const WrittenOutput& output : outputs) earliest = std::min(earliest, begun(output));
    if (outputs.empty()) continue;
    SourceWrites writes(
        root,
        find_touched(runner, sources, earliest, std::numeric_limits<std::int64_t>::max()).files);
    std::vector<WrittenOutput> undecided;
    for (const WrittenOutput& output : outputs) {
      if (writes.latest() <= begun(output)) continue;
      const Strings paths = dependencies_of(output.file);
      if (paths.empty()) undecided.push_back(output);
      if (std::any_of(paths.begin(), paths.end(), [&](const std::string& path) {
            return writes.time_of(path) > begun(output);
          }))
        spoilt.push_back(output.file);
    }
    if (undecided.empty()) continue;
    const auto times =
        list_written(root, trusted, writes.names()).has_hidden_readers
            ? std::nullopt
            : writes.of_outputs(runner, commands, workspace.private_folder() / "query.out");
    for (const WrittenOutput& output : undecided) {
      if (!times || time_of_output(*times, output.file.lexically_relative(root)) > begun(output))
        spoilt.push_back(output.file);
    }
  }
  return spoilt;
}

void note_watched(const fs::path& output_base, std::int64_t until) {
  if (fs::is_directory(output_base)) save_state(watched_note(output_base), 1, {{"until", until}});
}

}  // namespace jaxstack
