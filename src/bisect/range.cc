#include "bisect/range.h"

#include <set>

#include "loop/saved.h"

namespace jaxstack {
namespace {

Point revisions_of_saved(const Workspace& workspace, const std::string& name) {
  Point revisions;
  Strings changed;
  const SavedBuild build = BuildStore(workspace).load(name);
  for (const auto& wheel : build.wheels) {
    for (const SourceState& source : wheel.second.receipt.origin.sources) {
      if (source.commit.empty()) continue;
      if (!revisions.emplace(source.name, source.commit).second &&
          revisions.at(source.name) != source.commit) {
        throw usage_error(fmt::format("the wheels of `{}` were built from different commits of {}",
                                      name, source.name),
                          "name the commits instead");
      }
      for (const std::string& file : keys_of(source.changes)) {
        if (!contains(changed, file)) changed.push_back(file);
      }
    }
  }
  if (!changed.empty())
    Console::warn(fmt::format(
        "`{}` had uncommitted changes in {}; only its commits and the carried patches are built",
        name, summarize(changed)));
  return revisions;
}

Point read_end(const Runner& runner, const Workspace& workspace,
               const std::map<std::string, fs::path>& checkouts, const std::string& text) {
  Point revisions = {{workspace.recipe.name, text}};
  if (contains(BuildStore(workspace).names(), text)) {
    revisions = revisions_of_saved(workspace, text);
  } else if (text.find(':') < text.find_first_of("{/")) {
    revisions.clear();
    for (const std::string& pair : split(text, ",; ")) {
      const std::string name = pair.substr(0, pair.find(':'));
      if (!checkouts.contains(name)) {
        throw usage_error(
            fmt::format("`{}` is not a source with a git checkout of its own", name),
            fmt::format("choose among {}, or set one up with `jaxstack develop --source NAME=DIR`",
                        join(keys_of(checkouts), ", ")));
      }
      revisions[name] = pair.substr(pair.find(':') + 1);
    }
  }
  Point point;
  for (const auto& [name, checkout] : checkouts) {
    const std::string revision = revisions.contains(name) ? revisions.at(name) : "HEAD";
    point[name] = Git(runner, checkout).resolve(revision);
    if (point[name].empty())
      throw usage_error(fmt::format("{} has no commit `{}`", checkout.string(), revision),
                        "fetch it, or give SOURCE:REV or the name of a saved build");
  }
  return point;
}

}  // namespace

std::map<std::string, fs::path> bisected_checkouts(const Runner& runner,
                                                   const Workspace& workspace) {
  const Git own(runner, workspace.root);
  if (!own.tracks_folder())
    throw usage_error(workspace.root.string() + " is not in a git repository", "commit it first");
  const std::string top = own.output({"rev-parse", "--show-toplevel"});
  std::map<std::string, fs::path> checkouts = {{workspace.recipe.name, workspace.root}};
  for (const Source& source : workspace.sources()) {
    const Git git(runner, source.path);
    if (fs::is_directory(source.path) && git.tracks_folder() &&
        git.output({"rev-parse", "--show-toplevel"}) != top)
      checkouts[source.name] = source.path;
  }
  return checkouts;
}

Suspects read_range(const Runner& runner, const Workspace& workspace, const std::string& good_end,
                    const std::string& bad_end) {
  const std::map<std::string, fs::path> checkouts = bisected_checkouts(runner, workspace);
  const Point good = read_end(runner, workspace, checkouts, good_end);
  const Point bad = read_end(runner, workspace, checkouts, bad_end);
  std::vector<Moves> histories;
  for (const auto& [name, checkout] : checkouts) {
    const Git git(runner, checkout);
    if (!git.query({"merge-base", "--is-ancestor", good.at(name), bad.at(name)}).ok()) {
      throw usage_error(
          fmt::format("the good commit of {} is not an ancestor of the bad one", name),
          "swap the ends, start at their `git merge-base`, or deepen a shallow clone");
    }
    Moves& history = histories.emplace_back();
    const std::string between = good.at(name) + ".." + bad.at(name);
    const Strings later = split(git.output({"rev-list", "--ancestry-path", between}), "\n");
    const std::set<std::string> has_good(later.begin(), later.end());
    for (const std::string& line :
         split(git.output({"rev-list", "--first-parent", "--reverse", "--timestamp", between}),
               "\n")) {
      const std::string commit = line.substr(line.find(' ') + 1);
      if (has_good.contains(commit)) history.push_back({name, commit, std::stoll(line)});
    }
  }
  Suspects range = {good, interleave(histories)};
  if (range.moves.empty())
    throw usage_error("the two ends have the same commits",
                      "commit the change that is in question, or name other ends");
  return range;
}

}  // namespace jaxstack
