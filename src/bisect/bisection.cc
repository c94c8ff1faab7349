#include "bisect/bisection.h"

#include <bit>

#include "bisect/range.h"
#include "bisect/trials.h"

namespace jaxstack {
namespace {

// Throws unless the end has that verdict.
Step check_end(Trials& trials, const Point& point, Judgement wanted,
               const std::vector<UnbuiltCode>& unbuilt) {
  const std::string end = fmt::format("the {} end", name_of(wanted));
  Step step = trials.judge(point, end);
  if (step.verdict == wanted) return step;
  trials.finish();
  if (step.verdict != Judgement::good) {
    throw Error(
        fmt::format("{} {}: {}; see {}", end,
                    step.verdict == Judgement::bad ? "fails" : "cannot be tested", step.reason,
                    step.log),
        "choose another end or mend the command; `--with REQUIREMENT` installs what it needs");
  }
  std::string hint = "check the command, or pass --repeat N for a fault that comes and goes";
  for (const UnbuiltCode& code : unbuilt)
    hint += fmt::format("; if the fault is in {}, {}", code.package, code.cure);
  throw Error(fmt::format("{} passes the test; see {}", end, step.log), hint);
}

// Without its plugin, JAX quietly takes the CPU.
void warn_of_absent_plugins(const Runner& runner, const Workspace& workspace, const Step& step) {
  Strings absent = keys_of(read_step_packages(runner, workspace).published);
  std::erase_if(absent, [&](const std::string& name) {
    return !is_jax_plugin(name) || !step.packages.version_of(name).empty();
  });
  if (absent.empty()) return;
  Console::warn(fmt::format("your environment has {}, and the steps do not", join(absent, " and ")),
                "name it with `--with REQUIREMENT`, or choose the backend with `jaxstack develop`");
}

std::vector<VersionChange> packages_changed(const Step& good, const Step& bad) {
  std::vector<VersionChange> changes;
  for (const std::string& name : differing_keys(good.packages.published, bad.packages.published))
    changes.push_back({name, good.packages.version_of(name), bad.packages.version_of(name)});
  return changes;
}

// The commit that takes a new release of jaxlib has seldom changed more than a number. So each side
// is tried with the other's release, which JAX may refuse.
void find_cause(Trials& trials, const Workspace& workspace, Bisection& result) {
  Strings old_releases;
  Strings new_releases;
  for (const VersionChange& change : result.changed_packages) {
    for (const WheelRecipe& wheel : workspace.recipe.wheels) {
      if (!matches_any({wheel.distribution}, change.name)) continue;
      result.published_wheels.push_back(wheel.name);
      if (!change.good.empty()) old_releases.push_back(change.name + "==" + change.good);
      if (!change.bad.empty()) new_releases.push_back(change.name + "==" + change.bad);
    }
  }
  if (old_releases.empty() || new_releases.empty()) return;
  const std::string progress = "the commits or the release";
  Judgement verdict = trials.judge(result.first_bad, progress, old_releases).verdict;
  Judgement if_release = Judgement::good;
  if (verdict == Judgement::skip) {
    verdict = trials.judge(result.last_good, progress, new_releases).verdict;
    if_release = Judgement::bad;
  }
  result.cause = verdict == Judgement::skip ? FaultCause::unknown
                 : verdict == if_release    ? FaultCause::release
                                            : FaultCause::commits;
}

// Each different failure of the steps that were skipped among the suspects.
Strings failures_among(const Suspects& left, const std::vector<Step>& steps) {
  std::vector<Failure> seen;
  Strings texts;
  for (const Step& step : steps) {
    const auto is_at = [&](const Move& move) {
      return step.commits.contains(move.source) && step.commits.at(move.source) == move.commit;
    };
    const auto is_like = [&](const Failure& other) { return other.is_like(step.failure); };
    if (step.verdict != Judgement::skip || step.failure.status == 0 || !step.held.empty() ||
        std::none_of(left.moves.begin(), left.moves.end(), is_at) ||
        std::any_of(seen.begin(), seen.end(), is_like))
      continue;
    texts.push_back(seen.emplace_back(step.failure).describe());
  }
  return texts;
}

SuspectCommit describe_move(const BisectedCheckouts& checkouts, const Move& move) {
  const Revision revision = Revision::parse(move.commit);
  const std::string& commit = move.lost.empty() ? revision.commit : move.lost;
  const Strings lines =
      checkouts.git(move.source).lines({"log", "-1", "--format=>%an%n>%cI%n>%s%n>%P", commit});
  return {.source = move.source,
          .commit = commit,
          .author = lines.at(0).substr(1),
          .date = lines.at(1).substr(1),
          .subject = lines.at(2).substr(1),
          .is_merge = contains(lines.at(3), " "),
          .is_lost = !move.lost.empty()};
}

// The files in which the good end's own commits stop applying with this move.
Strings new_conflicts(const BisectedCheckouts& checkouts, const Point& good, const Move& move) {
  Strings files = checkouts.conflicts_of(move.source, Revision::parse(move.commit));
  const Strings before = checkouts.conflicts_of(move.source, Revision::parse(good.at(move.source)));
  std::erase_if(files, [&](const std::string& file) { return contains(before, file); });
  return files;
}

// A fork's sync is one merge of hundreds of commits, so the search goes on in the merged branch.
std::optional<Suspects> search_merge(BisectedCheckouts& checkouts, const Suspects& found,
                                     const Judge& judge) {
  const Move& move = found.moves[0];
  Point good = found.good;
  good[move.source] = checkouts.complete(good).at(move.source);
  for (const Suspects& branch : merged_branches(checkouts.git(move.source), good, move)) {
    if (std::optional<Suspects> inside = search_branch(branch, judge)) return inside;
  }
  return std::nullopt;
}

// So is a move of the pin.
std::optional<Suspects> search_pin(BisectedCheckouts& checkouts, const Workspace& workspace,
                                   const Suspects& found, const Judge& judge) {
  std::optional<Suspects> pinned;
  try {
    pinned = pinned_commits(checkouts, workspace, found.good, found.moves[0]);
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    Console::warn(fmt::format("the commit moves a pin, but {}", error.what()), error.hint());
  }
  return pinned ? search_branch(*pinned, judge) : std::nullopt;
}

}  // namespace

std::string VersionChange::describe() const {
  return fmt::format("{} {} -> {}", name, good.empty() ? "none" : good, bad.empty() ? "none" : bad);
}

std::optional<Bisection> bisect(const Runner& runner, const Workspace& workspace,
                                const BisectRequest& request) {
  BisectedCheckouts checkouts(runner, workspace);
  const Strings wheels = further_wheels(workspace, request.wheels);
  const Suspects range = read_range(checkouts, workspace, request.good, request.bad);
  const Point good = checkouts.complete(range.good);
  const Point bad = checkouts.complete(range.bad());
  Bisection result;
  result.unbuilt = find_unbuilt_code(checkouts, workspace, wheels, good, bad);
  for (const UnbuiltCode& code : result.unbuilt)
    Console::warn(code.describe(), "if the fault may be there, " + code.cure);
  if (runner.skips(fmt::format("test {}, then {}, then about {} of the {} commits between",
                               describe_point(good), describe_point(bad),
                               std::bit_width(range.moves.size() - 1), range.moves.size()))) {
    return std::nullopt;
  }
  // Not the workspace's own lock, so that the user can go on working.
  make_ignored_folder(workspace.state());
  const FileLock lock(workspace.state() / "bisect.lock", runner.console());
  Trials trials(runner, workspace, request, checkouts, wheels, good, bad);
  const Step good_end = check_end(trials, range.good, Judgement::good, result.unbuilt);
  warn_of_absent_plugins(runner, workspace, good_end);
  const Step bad_end = check_end(trials, range.bad(), Judgement::bad, result.unbuilt);
  trials.look_for(bad_end.failure);
  Strings changes;
  for (const VersionChange& change : packages_changed(good_end, bad_end))
    changes.push_back(change.describe());
  if (!changes.empty())
    runner.console().note("The ends run other published packages: " + summarize(changes, 6));

  const Judge judge = [&](const Point& point, std::size_t suspects) {
    const auto steps = std::bit_width(suspects - 1);
    const std::string progress =
        fmt::format("{} commits, about {} step{} left", suspects, steps, steps == 1 ? "" : "s");
    return trials.judge(point, progress).verdict;
  };
  // Otherwise no step would run what a pin brings in.
  const bool builds_anything = !wheels.empty() || !workspace.recipe.select({}).empty();
  Suspects left = search_history(range, judge);
  while (left.moves.size() == 1) {
    std::optional<Suspects> inside = search_merge(checkouts, left, judge);
    if (!inside && builds_anything) inside = search_pin(checkouts, workspace, left, judge);
    if (!inside) break;
    if (inside->moves.back().commit != left.moves[0].commit)
      result.merged_by.push_back(describe_move(checkouts, left.moves[0]));
    left = std::move(*inside);
  }
  result.last_good = checkouts.complete(left.good);
  result.first_bad = checkouts.complete(left.bad());
  const Step last_good = trials.judge(result.last_good, "the last good step");
  const Step first_bad = trials.judge(result.first_bad, "the first bad step");
  for (const Step* step : {&first_bad, &last_good}) {
    if (result.is_flaky || request.confirm == 0) break;
    result.confirmations.push_back(trials.confirm(*step));
    result.is_flaky = result.confirmations.back().verdict != step->verdict;
  }
  if (result.is_flaky) {
    result.merged_by.clear();
  } else {
    for (const Move& move : left.moves) result.suspects.push_back(describe_move(checkouts, move));
    if (left.moves.size() == 1)
      result.conflicts = new_conflicts(checkouts, result.last_good, left.moves[0]);
    if (left.moves.size() > 1) result.other_failures = failures_among(left, trials.steps());
    if (!request.match) result.later_failures = bad_end.failure.beyond(first_bad.failure);
    result.changed_packages = packages_changed(last_good, first_bad);
    find_cause(trials, workspace, result);
  }
  result.steps = trials.steps();
  trials.finish();
  return result;
}

}  // namespace jaxstack
