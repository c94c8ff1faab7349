#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bisect/failure.h"
#include "bisect/step_environment.h"
#include "bisect/unbuilt.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The two ends, and the command that judges each step.
struct BisectRequest {
  std::string good;
  std::string bad;
  Strings argv;
  int repeat = 1;        // A step is good only if this many runs pass.
  double timeout = 0;    // Seconds after which a run is bad; 0 for no limit.
  bool restart = false;  // Forget an interrupted bisection.
  int confirm = 5;       // How often each side of the culprit is tested again.
  // A failure counts if its output has this text. Without one, it must be like the bad end's.
  std::optional<std::string> match = {};
  Strings wheels = {};        // To build at each step, besides the usual ones.
  Strings requirements = {};  // To install at each step.
};

// One point, built and tested.
struct Step {
  Point commits;
  Strings held = {};  // "name==version" for each package that was put in place of the point's own.
  std::string log = {};
  Judgement verdict = Judgement::skip;
  std::string reason = {};  // Why it is not good.
  int runs = 0;
  Failure failure = {};  // With status 0 if the command passed or did not run.
  StepPackages packages = {};
};

struct SuspectCommit {
  std::string source;
  std::string commit;
  std::string author;
  std::string date;
  std::string subject;
  bool is_merge = false;
  bool is_lost = false;  // The good end has it, and the bad end does not.
};

// A package from an index, in the last good step and the first bad one. "" is none.
struct VersionChange {
  std::string name;
  std::string good;
  std::string bad;

  // "jaxlib 0.10.1 -> 0.10.2".
  std::string describe() const;
};

// What makes the first bad step bad, where it also runs another release of one of the stack's
// wheels.
enum class FaultCause : std::uint8_t { commits, release, unknown };

struct Bisection {
  std::vector<SuspectCommit> suspects;  // None if the command is flaky.
  std::vector<SuspectCommit> merged_by;
  Strings conflicts;  // The files in which the good end's own commits stop applying at the culprit.
  Point last_good;
  Point first_bad;
  bool is_flaky = false;
  FaultCause cause = FaultCause::commits;
  std::vector<VersionChange> changed_packages;
  Strings published_wheels;  // The recipe's wheels among those packages.
  Strings later_failures;    // What fails at the bad end, and not yet at the first bad step.
  Strings other_failures;    // How the skipped steps among the suspects failed.
  std::vector<UnbuiltCode> unbuilt;
  std::vector<Step> steps;
  std::vector<Step> confirmations;

  bool has_culprit() const { return suspects.size() == 1 && cause == FaultCause::commits; }
};

// Finds the first bad commit; nothing in a dry run. The same request goes on where an interrupted
// one stopped.
std::optional<Bisection> bisect(const Runner& runner, const Workspace& workspace,
                                const BisectRequest& request);

}  // namespace jaxstack
