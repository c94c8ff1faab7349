#pragma once

#include <set>
#include <string>

#include "fork/carry.h"
#include "fork/downstream.h"

namespace jaxstack {

// One commit, tried on the new branch.
struct CarryStep {
  CarriedCommit result;
  Strings conflicts = {};
  std::string to_pick = {};  // With conflicts: a commit of the change, for `git cherry-pick`.
};

// Decides what remains of each commit of a carry.
class CarrySteps {
 public:
  CarrySteps(const Git& git, const Carry& carry);

  CarryStep step(const std::string& id, const std::string& tip) const;

 private:
  std::string base_of_merge(const LoggedCommit& merge) const;
  bool is_settled(const std::string& path) const { return !unsettled_.contains(path); }

  const Git& git_;
  const Carry& carry_;
  std::map<std::string, DownstreamCommit> commits_;
  std::set<std::string> unsettled_;  // The files in which OLD as a whole still changes NEW.
};

// The account of a commit that has applied without a conflict, and left `remains` on the branch.
// `upstream` names NEW. It leaves `carried_as` empty.
CarriedCommit account_for(const DownstreamCommit& ours, const CommitDiff& remains,
                          const std::string& upstream);

// The commit with that tree, and with the author, message and origin of `original`.
std::string commit_carried(const Git& git, const std::string& original, const std::string& tree,
                           const std::string& parent);

}  // namespace jaxstack
