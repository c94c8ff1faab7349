#pragma once

#include "triage/layer.h"
#include "triage/release_search.h"
#include "triage/suspects.h"

namespace jaxstack {

struct TriageRequest {
  std::optional<Subject> good;
  Subject bad;
  JaxRelease like;  // The backend and the packages of every release.
  Criterion criterion;
  bool is_bad_installed = false;  // Whether its release, if it has one, stands in for it.
  double shrink_seconds = 60;
  std::optional<Clones> clones = {};
};

// The answers, which fill in one after the other.
struct Triage {
  enum class Answer : std::uint8_t { releases, cure, cures, layer, reproducer, commits };

  Strings argv;
  std::string measure;    // What the numbers are; empty if the exit status decides.
  std::string good, bad;  // The names of the two builds that are looked into.
  Trial fault = {};
  std::string flaky = {};  // The subject whose verdict changes, which leaves no other answer.
  ReleaseHistory history = {};
  std::vector<Cure> cures = {};
  LayerVerdict layer = {};
  std::vector<ModuleComparison> modules = {};
  std::optional<FaultyModule> faulty = {};
  std::optional<CommitSearch> commits = {};
  std::size_t runs = 0, runs_to_cures = 0;
  double seconds_to_cures = 0;
};

using ShowAnswer = std::function<void(const Triage&, Triage::Answer)>;

Triage triage(TrialRunner& trials, const TriageRequest& request, const ShowAnswer& show);

}  // namespace jaxstack
