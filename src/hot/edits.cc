#include "hot/edits.h"

#include <future>
#include <limits>

#include "sources/workspace_sources.h"

namespace jaxstack {
namespace {

Edit::Kind kind_of_edit(const GitEntry& before, const GitEntry& after, const fs::path& file) {
  if (before.empty()) return Edit::Kind::added;
  if (after.empty()) return Edit::Kind::removed;
  const bool is_plain = !before.starts_with("120000 ") && !before.starts_with("160000 ") &&
                        fs::is_regular_file(fs::symlink_status(file));
  return is_plain ? Edit::Kind::modified : Edit::Kind::other;
}

}  // namespace

PresentSources::PresentSources(const Runner& runner, std::vector<Source> sources,
                               const std::vector<Source>& watched, const AnswerCache& cache,
                               std::int64_t since)
    : runner_(runner), sources_(std::move(sources)) {
  auto touched = std::async(std::launch::async, [&] {
    return find_touched(runner, watched, since, std::numeric_limits<std::int64_t>::max());
  });
  states_ = read_sources(runner, sources_, cache);
  find_unrecorded(touched.get().files);
}

void PresentSources::find_unrecorded(const std::vector<fs::path>& touched) {
  std::set<fs::path> unknown(touched.begin(), touched.end());
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const fs::path& root = sources_[i].path;
    for (const auto& change : states_[i].changes) unknown.erase(root / change.first);
    const auto is_here = [&](const fs::path& file) { return lies_in(file, root); };
    if (states_[i].commit.empty() || std::none_of(unknown.begin(), unknown.end(), is_here))
      continue;
    // What git tracks and does not list as changed is as the commit has it.
    for (const std::string& path :
         split(Git(runner_, root).output({"ls-files", "-z"}), std::string_view("\0", 1)))
      unknown.erase(root / path);
  }
  for (const fs::path& file : touched) {
    const fs::path real = *written_.insert(fs::weakly_canonical(file)).first;
    // git records where a link leads, but not what is there.
    if (unknown.contains(file) || fs::is_symlink(file)) unrecorded_.push_back(real);
  }
}

std::vector<Edit> PresentSources::edits_since(const SourceStates& built,
                                              std::int64_t started) const {
  std::map<fs::path, Edit::Kind> kinds;
  for (const SourceState& before : built) {
    const auto now = std::find_if(states_.begin(), states_.end(), [&](const SourceState& state) {
      return state.name == before.name && state.path == before.path;
    });
    const auto entries =
        now == states_.end() || now->left_out != before.left_out
            ? std::nullopt
            : changed_entries(runner_, sources_[static_cast<std::size_t>(now - states_.begin())],
                              before, *now);
    if (!entries) return {{before.path, Edit::Kind::other}};
    for (const auto& [path, pair] : *entries) {
      const fs::path file = fs::path(before.path) / path;
      kinds[fs::weakly_canonical(file)] = kind_of_edit(pair.first, pair.second, file);
    }
  }
  for (const fs::path& file : unrecorded_) {
    if (struct stat info{}; stat(file.c_str(), &info) != 0 || change_time(info) > started)
      kinds.emplace(file, Edit::Kind::unrecorded);
  }
  std::vector<Edit> edits;
  edits.reserve(kinds.size());
  for (const auto& [file, kind] : kinds) edits.push_back({file, kind});
  return edits;
}

std::vector<fs::path> files_to_debug(const Runner& runner, const Workspace& workspace) {
  std::vector<fs::path> files;
  for (const std::string& name :
       workspace.settings.hot.debug ? workspace.settings.hot.debug_files : Strings()) {
    if (!is_cpp_file(name)) continue;
    for (const Source& source : sources_of(workspace)) {
      const std::string listed =
          Git(runner, source.path)
              .query({"ls-files", "-z", "--", "*" + escape_pattern(fs::path(name).filename())})
              .out;
      for (const std::string& path : split(listed, std::string_view("\0", 1))) {
        const fs::path file = fs::weakly_canonical(source.path / path);
        if (file.string().ends_with(name.starts_with('/') ? name : "/" + name))
          files.push_back(file);
      }
    }
  }
  return files;
}

bool is_cpp_file(const fs::path& file) {
  static const Strings endings = {".c",   ".cc",  ".cpp", ".cxx", ".h",  ".hh",
                                  ".hpp", ".inc", ".def", ".cu",  ".cuh"};
  return contains(endings, file.extension().string());
}

}  // namespace jaxstack
