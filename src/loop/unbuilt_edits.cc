#include "loop/unbuilt_edits.h"

#include <set>

#include "install/environment.h"
#include "install/receipt.h"
#include "sources/patches.h"
#include "sources/pin.h"
#include "sources/touched.h"
#include "sources/workspace_sources.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

// Those of the commits that no remote has. Without a remote, all is the user's own and none is new.
Strings unpublished_files(const Runner& runner, const Workspace& workspace, const Source& source) {
  const Git git(runner, source.path);
  const Strings arguments = {
      "rev-list", "--boundary", "--first-parent", "HEAD",
      "--not",    "--remotes",  "--tags",         "--glob=refs/jaxstack/prebuilt"};
  const Strings commits = split(git.query(arguments).out, "\n");
  if (commits.empty() || !commits.back().starts_with('-')) return {};
  // A pin may be on no branch.
  if (source.name != workspace.recipe.name &&
      commits[0] == pinned_commit(workspace, workspace.recipe.source(source.name)))
    return {};
  return paths_of(git.changes(commits.back().substr(1), "HEAD"));
}

std::set<std::string> edited_files(const Runner& runner, const Workspace& workspace,
                                   const Source& source, const SourceState& state) {
  if (state.commit.empty()) return {};
  const Strings uncommitted = keys_of(state.changes);
  std::set<std::string> files(uncommitted.begin(), uncommitted.end());
  if (!files.empty() && source.name != workspace.recipe.name) {
    const PatchSeries series(runner, workspace, workspace.recipe.source(source.name), source.path);
    try {
      const Strings edited = differing_keys(series.without_applied(), series.files_at("HEAD"));
      for (const ListedPatch& listed : series.patches()) {
        for (const std::string& path : listed.patch.paths()) {
          if (!contains(edited, path)) files.erase(path);
        }
      }
    } catch (const Error& error) {
      // A patch that cannot be taken out has been edited.
      if (error.status() == Exit::interrupted) throw;
    }
  }
  for (const std::string& path : unpublished_files(runner, workspace, source)) {
    if (!matches_any(source.ignore, path)) files.insert(path);
  }
  return files;
}

}  // namespace

std::string UnbuiltEdits::describe() const {
  Strings parts;
  for (const auto& [source, paths] : files)
    parts.push_back(fmt::format("{} ({})", source, summarize(paths)));
  return installed.empty() ? "it is not installed, and there are edits in " + join(parts, " and ")
                           : fmt::format("the environment has {}, without your edits in {}",
                                         installed, join(parts, " and "));
}

std::vector<UnbuiltEdits> find_unbuilt_edits(const Runner& runner, const Workspace& workspace,
                                             const SourceStates& states) {
  std::vector<UnbuiltEdits> all;
  if (workspace.settings.prebuilt.is_on()) return all;
  const Receipts receipts(workspace);
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    if (!is_left_to_the_release(wheel, false) || receipts.load(wheel.name) ||
        workspace.bazel_workspace(wheel).empty())
      continue;
    UnbuiltEdits edits = {wheel.name, "", {}, workspace.recipe.select({}).empty()};
    const std::vector<Source> sources = sources_of(workspace, wheel);
    const SourceStates own = states_for(workspace, wheel, states);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      for (const std::string& path : edited_files(runner, workspace, sources[i], own[i])) {
        if (may_belong_to(wheel, path)) edits.files[sources[i].name].push_back(path);
      }
    }
    if (edits.files.empty()) continue;
    const fs::path site_packages =
        Environment(runner, workspace).find().value_or(Python()).site_packages;
    for (const InstalledDistribution& found :
         InstalledDistribution::find(site_packages, wheel.distribution))
      edits.installed = found.provenance();
    all.push_back(std::move(edits));
  }
  return all;
}

bool is_left_to_the_release(const WheelRecipe& wheel, bool has_receipt) {
  return !wheel.is_default && wheel.group == "jaxlib" && !has_receipt;
}

bool may_belong_to(const WheelRecipe& wheel, const std::string& path) {
  return is_named_like_source(path) || path.starts_with(wheel.distribution + "/");
}

}  // namespace jaxstack
