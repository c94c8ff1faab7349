#include "update/own_commits.h"

#include <set>

#include "sources/pin_descent.h"

namespace jaxstack {

OwnCommits OwnCommits::find(const History& history, const Strings& pins) {
  Strings range = {"rev-list", "--topo-order", "--reverse", "--parents", "HEAD", "--not"};
  append(range, pins);
  const Strings ahead = history.lines(range);
  range.emplace_back("--remotes");
  const Strings listed = history.lines(range);
  const std::set<std::string> unpushed(listed.begin(), listed.end());
  const std::set<std::string> made = commits_made_here(history.git());
  OwnCommits own;
  for (const std::string& line : ahead) {
    const Strings ids = split(line, " ");
    // Whatever lies on top of the user's commit is a part of that work.
    if (own.ids.empty() && !unpushed.contains(line) && !made.contains(ids[0])) continue;
    if (own.ids.empty() && ids.size() > 1) own.base = ids[1];
    own.has_merge = own.has_merge || ids.size() > 2;
    own.ids.push_back(ids[0]);
  }
  return own;
}

std::string OwnCommits::copy_onto(const History& history, const std::string& onto,
                                  Strings& conflicts) const {
  std::string tip = onto;
  for (const std::string& id : ids) {
    const MergeResult picked = history.transplant(id + "^", id, tip);
    conflicts = picked.conflicts;
    if (!conflicts.empty()) return "";
    // As with git, one that upstream has taken is dropped, and one that was always empty is not.
    if (picked.tree != history.tree_of(tip) || history.tree_of(id) == history.tree_of(id + "^"))
      tip = history.commit_like(id, picked.tree, tip);
  }
  return tip;
}

}  // namespace jaxstack
