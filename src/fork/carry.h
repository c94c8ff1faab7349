#pragma once

#include <string>
#include <vector>

#include "fork/fork.h"

namespace jaxstack {

// Which commits to carry, and where.
struct CarryRequest {
  std::string old_name;
  std::string new_name;
  std::string branch = {};  // By default, NEW-carried.
  std::string from = {};    // OLD's commits up to this one are left out.
};

// docs/fork.md describes each.
enum class CarryOutcome : std::uint8_t {
  pending,
  carried,
  partly_carried,
  resolved,
  dropped,
  merge,
  skipped,
  conflict
};

// What became of one commit of OLD.
struct CarriedCommit {
  std::string commit;
  std::string subject;
  CarryOutcome outcome = CarryOutcome::pending;
  std::string reason = {};
  std::string carried_as = {};
  std::string upstream_commit = {};
};

// A carry, finished or stopped at a conflict.
struct Carry {
  std::string old_name, old_commit;
  std::string new_name, new_commit;
  std::string branch;
  std::string from;
  std::string tip;
  std::vector<CarriedCommit> commits = {};  // Oldest first.
  Strings conflicts = {};                   // Of the first pending commit.
  std::string worktree = {};                // Where to resolve them.

  // The index of the commit that has `conflicts`.
  std::size_t stopped_at() const;
};

NLOHMANN_JSON_SERIALIZE_ENUM(CarryOutcome, {{CarryOutcome::pending, "pending"},
                                            {CarryOutcome::carried, "carried"},
                                            {CarryOutcome::partly_carried, "partly_carried"},
                                            {CarryOutcome::resolved, "resolved"},
                                            {CarryOutcome::dropped, "dropped"},
                                            {CarryOutcome::merge, "merge"},
                                            {CarryOutcome::skipped, "skipped"},
                                            {CarryOutcome::conflict, "conflict"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CarriedCommit, commit, subject, outcome, reason, carried_as,
                                   upstream_commit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Carry, old_name, old_commit, new_name, new_commit, branch, from,
                                   tip, commits, conflicts, worktree)

// Puts what NEW lacks of OLD on a new branch from NEW, up to the first conflict. The same request
// again goes on from there. A dry run goes past conflicts, and makes no branch.
Carry start_carry(const Fork& fork, const CarryRequest& request);
// Takes the resolution in the worktree, or with `skip` leaves that commit out, and goes on.
Carry continue_carry(const Fork& fork, bool skip);
// Forgets a carry that has stopped, and returns it.
Carry abort_carry(const Fork& fork);

}  // namespace jaxstack
