#include "bisect/range.h"

#include <set>

#include "install/saved_builds.h"
#include "sources/workspace_sources.h"
#include "util/hash.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

fs::path cached_clone(const Runner& runner, const std::string& url) {
  fs::path clone = user_cache_folder() / "bisect/clones" / sha256(url).substr(0, 12);
  const auto lock = runner.lock(clone.string() + ".lock");
  if (fs::exists(clone)) return clone;
  runner.console().note("Cloning " + url);
  const ScratchFolder scratch(clone.parent_path());
  runner.run_or_throw(
      Git(runner, scratch.path())
          .command({"clone", "--quiet", "--bare", "--filter=blob:none", "--", url, "clone"}),
      "cannot clone " + url, "or set up a checkout with `jaxstack develop --source NAME=DIR`");
  fs::rename(scratch.path() / "clone", clone);
  return clone;
}

Point revisions_of_saved(const Workspace& workspace, const std::string& name) {
  Point revisions;
  Strings changed;
  const SavedBuild build = BuildStore(workspace).load(name);
  for (const auto& wheel : build.wheels) {
    for (const SourceState& source : wheel.second.receipt.provenance.sources) {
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

using Checkouts = std::map<std::string, fs::path>;

// The revision of each source that the end names.
Point read_end(const Workspace& workspace, const Checkouts& checkouts, const std::string& text) {
  if (contains(BuildStore(workspace).names(), text)) return revisions_of_saved(workspace, text);
  if (text.find(':') >= text.find_first_of("{/")) return {{workspace.recipe.name, text}};
  Point revisions;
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
  return revisions;
}

// A source without a revision is at its HEAD.
Point resolve_end(const BisectedCheckouts& checkouts, const Point& revisions) {
  Point point;
  for (const auto& [name, checkout] : checkouts.paths()) {
    const std::string revision = revisions.contains(name) ? revisions.at(name) : "HEAD";
    point[name] = checkouts.git(name).resolve(revision);
    if (point[name].empty())
      throw usage_error(fmt::format("{} has no commit `{}`", checkout.string(), revision),
                        "fetch it, or give SOURCE:REV or the name of a saved build");
  }
  return point;
}

// An old revision of the workspace seldom builds with today's XLA, so a pin that moves between the
// ends takes its source along. The workspace's HEAD stands for what the user has now. Returns the
// sources that neither end names.
std::vector<const SourceRecipe*> follow_pins(BisectedCheckouts& checkouts,
                                             const Workspace& workspace, Point& good, Point& bad) {
  const std::string& own = workspace.recipe.name;
  const std::string first = resolve_end(checkouts, good).at(own);
  const std::string last = resolve_end(checkouts, bad).at(own);
  std::vector<const SourceRecipe*> followed;
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!checkouts.paths().contains(source.name) || first == last) continue;
    const std::optional<Pin> before = checkouts.pin_at(source, first);
    const std::optional<Pin> after = checkouts.pin_at(source, last);
    if (!before || !after || before->commit == after->commit) continue;
    if (!good.contains(source.name) && !bad.contains(source.name)) {
      followed.push_back(&source);
      good[source.name] = checkouts.fetch(source.name, *after);
    } else if (!good.contains(source.name)) {
      good[source.name] = checkouts.fetch(source.name, *before);
    }
    if (last != checkouts.git(own).resolve("HEAD") && !bad.contains(source.name))
      bad[source.name] = checkouts.fetch(source.name, *after);
  }
  return followed;
}

// Along first parents, oldest first, and only those that descend from `good`.
Moves moves_between(const Git& git, const std::string& source, const std::string& good,
                    const std::string& bad) {
  const std::string between = good + ".." + bad;
  const Strings later = git.lines({"rev-list", "--ancestry-path", between});
  const std::set<std::string> has_good(later.begin(), later.end());
  Moves moves;
  for (const std::string& line :
       git.lines({"rev-list", "--first-parent", "--reverse", "--timestamp", between})) {
    const std::string commit = line.substr(line.find(' ') + 1);
    if (has_good.contains(commit)) moves.push_back({source, commit, std::stoll(line)});
  }
  return moves;
}

// Between two branches, the good one's own commits stay on top while the bad one's come in, since
// the command may need them. Then they go, newest first.
Moves moves_across(const Git& git, const std::string& source, const std::string& good,
                   const std::string& bad) {
  const std::string base = git.merge_base(good, bad);
  if (base.empty()) {
    throw usage_error(
        fmt::format("{:.12} and {:.12} of {} have no commit in common", good, bad, source),
        "deepen a shallow clone, or name other ends");
  }
  Moves moves = moves_between(git, source, base, bad);
  if (base == good) return moves;
  for (Move& move : moves) move.commit = Revision{move.commit, good}.text();
  const Moves carried = moves_between(git, source, base, good);
  for (std::size_t left = carried.size(); left-- > 0;) {
    moves.push_back({source, Revision{bad, left == 0 ? "" : carried[left - 1].commit}.text(),
                     carried[left].time, carried[left].commit});
  }
  return moves;
}

}  // namespace

BisectedCheckouts::BisectedCheckouts(const Runner& runner, const Workspace& workspace)
    : runner_(runner), workspace_(workspace) {
  const Git own(runner, workspace.root);
  if (!own.tracks_folder())
    throw usage_error(workspace.root.string() + " is not in a git repository", "commit it first");
  add(workspace.recipe.name, workspace.root);
  const std::string top = own.output({"rev-parse", "--show-toplevel"});
  for (const Source& source : sources_of(workspace)) {
    const Git git(runner, source.path);
    if (fs::is_directory(source.path) && git.tracks_folder() &&
        git.output({"rev-parse", "--show-toplevel"}) != top)
      add(source.name, source.path);
  }
}

void BisectedCheckouts::add(const std::string& source, const fs::path& path) {
  paths_[source] = path;
  gits_.emplace(source, Git(runner_, path).for_planning());
}

std::string BisectedCheckouts::commit_of(const std::string& source,
                                         const Revision& revision) const {
  if (revision.carried.empty()) return revision.commit;
  // From a subfolder, git would name paths in two ways.
  const Outcome top = git(source).query({"rev-parse", "--show-toplevel"});
  const Git whole = git(source).in(top.ok() ? fs::path(trim(top.out)) : paths_.at(source));
  const MergeResult merged = whole.merge(revision.commit, revision.carried);
  return whole.stand_in(whole.with_paths(merged.tree, revision.commit, merged.conflicts),
                        {revision.commit, revision.carried});
}

Strings BisectedCheckouts::conflicts_of(const std::string& source, const Revision& revision) const {
  if (revision.carried.empty()) return {};
  return git(source).merge(revision.commit, revision.carried).conflicts;
}

std::optional<Pin> BisectedCheckouts::pin_at(const SourceRecipe& source,
                                             const std::string& revision) const {
  const std::string commit = commit_of(workspace_.recipe.name, Revision::parse(revision));
  std::optional<Pin> pin = live_pin(
      workspace_, source, reader_of_commit(git(workspace_.recipe.name), workspace_.root, commit));
  return pin && !pin->commit.empty() ? pin : std::nullopt;
}

std::string BisectedCheckouts::fetch(const std::string& source, const Pin& pin) {
  if (!paths_.contains(source) && !pin.url.empty()) add(source, cached_clone(runner_, pin.url));
  if (paths_.contains(source)) {
    const Git& git = gits_.at(source);
    if (std::string found = git.resolve(pin.commit); !found.empty()) return found;
    const std::string kept = "refs/jaxstack/pinned";
    const auto fetches = [&] {
      return git
          .query({"fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
                  "--no-recurse-submodules", "--", pin.url,
                  fmt::format("+{}:{}", pin.commit, kept)})
          .ok();
    };
    if (!pin.url.empty() && runner_.obtain(false, fetches)) return git.resolve(kept);
  }
  throw usage_error(fmt::format("cannot get the pinned commit of {}, {}", source, pin.commit),
                    "fetch it into a checkout, or give the ends as SOURCE:REV");
}

Point BisectedCheckouts::complete(Point point) {
  for (const SourceRecipe* source : followed_) {
    if (point.contains(source->name)) continue;
    const std::optional<Pin> pin = pin_at(*source, point.at(workspace_.recipe.name));
    point[source->name] = pin ? fetch(source->name, *pin) : git(source->name).resolve("HEAD");
  }
  return point;
}

Suspects read_range(BisectedCheckouts& checkouts, const Workspace& workspace,
                    const std::string& good_end, const std::string& bad_end) {
  Point good = read_end(workspace, checkouts.paths(), good_end);
  Point bad = read_end(workspace, checkouts.paths(), bad_end);
  const std::vector<const SourceRecipe*> followed = follow_pins(checkouts, workspace, good, bad);
  good = resolve_end(checkouts, good);
  bad = resolve_end(checkouts, bad);
  // A followed source goes from its last pin to the bad end when all else has got there.
  Moves last;
  for (const SourceRecipe* source : followed) {
    const std::string& name = source->name;
    const Moves moves = moves_across(checkouts.git(name), name, good.at(name), bad.at(name));
    last.insert(last.end(), moves.begin(), moves.end());
    good.erase(name);
    checkouts.follow_pin(*source);
  }
  std::vector<Moves> histories;
  for (const auto& [name, commit] : good) {
    const Git& git = checkouts.git(name);
    if (commit != bad.at(name) && git.is_ancestor(bad.at(name), commit)) {
      throw usage_error(
          fmt::format("the good commit of {}, {:.12}, is not an ancestor of the bad one, {:.12}, "
                      "but comes after it",
                      name, commit, bad.at(name)),
          "swap the ends; to find a fix, have the command fail where the fault is gone");
    }
    histories.push_back(moves_across(git, name, commit, bad.at(name)));
  }
  Suspects range = {good, interleave(histories)};
  range.moves.insert(range.moves.end(), last.begin(), last.end());
  if (range.moves.empty())
    throw usage_error("the two ends have the same commits",
                      "commit the change that is in question, or name other ends");
  return range;
}

std::vector<Suspects> merged_branches(const Git& git, const Point& good, const Move& move) {
  std::vector<Suspects> branches;
  if (!move.lost.empty()) return branches;
  const Revision merge = Revision::parse(move.commit);
  const Strings parents = git.lines({"rev-parse", merge.commit + "^@"});
  const std::string before = Revision::parse(good.at(move.source)).commit;
  for (const std::string& parent : parents.size() < 2 ? Strings() : parents) {
    // The good end itself is on another line than the commits that its own are put on.
    const std::string& start = before == merge.carried ? parents[0] : before;
    const std::string fork = git.merge_base(start, parent);
    if (fork.empty() || fork == parent) continue;
    Suspects& branch =
        branches.emplace_back(Suspects{good, moves_between(git, move.source, fork, parent)});
    branch.good[move.source] = Revision{fork, merge.carried}.text();
    for (Move& each : branch.moves) each.commit = Revision{each.commit, merge.carried}.text();
  }
  return branches;
}

std::optional<Suspects> pinned_commits(BisectedCheckouts& checkouts, const Workspace& workspace,
                                       const Point& good, const Move& move) {
  if (move.source != workspace.recipe.name) return std::nullopt;
  Suspects inside = {good, {}};
  for (const SourceRecipe& source : workspace.recipe.sources) {
    // A folder outside git overrides the pin at every step.
    const bool is_fixed = !checkouts.paths().contains(source.name) &&
                          !list_directory(workspace.settings.sources.at(source.name).path).empty();
    if (good.contains(source.name) || is_fixed) continue;
    const std::optional<Pin> before = checkouts.pin_at(source, good.at(move.source));
    const std::optional<Pin> after = checkouts.pin_at(source, move.commit);
    if (!before || !after || before->commit == after->commit) continue;
    const std::string last = checkouts.fetch(source.name, *after);
    const std::string first = inside.good[source.name] = checkouts.fetch(source.name, *before);
    const Moves moves = moves_across(checkouts.git(source.name), source.name, first, last);
    inside.moves.insert(inside.moves.end(), moves.begin(), moves.end());
  }
  if (inside.moves.empty()) return std::nullopt;
  inside.moves.push_back(move);
  return inside;
}

}  // namespace jaxstack
