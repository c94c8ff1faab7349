#pragma once

#include <map>
#include <optional>
#include <string>

#include "bisect/search.h"
#include "sources/pin.h"
#include "tools/git.h"

namespace jaxstack {

// The repositories that a bisection takes its commits from.
class BisectedCheckouts {
 public:
  BisectedCheckouts(const Runner& runner, const Workspace& workspace);

  // Of each source that is a repository of its own; the workspace's under the recipe's name.
  const std::map<std::string, fs::path>& paths() const { return paths_; }
  const Git& git(const std::string& source) const { return gits_.at(source); }

  // The commit to check out. Where carried commits conflict, their files are left as they were.
  std::string commit_of(const std::string& source, const Revision& revision) const;
  // The files for which that happens.
  Strings conflicts_of(const std::string& source, const Revision& revision) const;

  // What that revision of the workspace pins the source to.
  std::optional<Pin> pin_at(const SourceRecipe& source, const std::string& revision) const;
  // The pinned commit, which is fetched if need be. Without a checkout, the source is cloned into
  // the user's cache.
  std::string fetch(const std::string& source, const Pin& pin);

  // From now on, a point that leaves the source out has it at its pin.
  void follow_pin(const SourceRecipe& source) { followed_.push_back(&source); }
  // The point with those sources filled in.
  Point complete(Point point);

 private:
  void add(const std::string& source, const fs::path& path);

  const Runner& runner_;
  const Workspace& workspace_;
  std::map<std::string, fs::path> paths_;
  std::map<std::string, Git> gits_;
  std::vector<const SourceRecipe*> followed_;
};

// From the good end to the bad one, along first parents. An end is a saved build, a list like
// "xla:REV,jax:REV", or a revision of the workspace.
Suspects read_range(BisectedCheckouts& checkouts, const Workspace& workspace,
                    const std::string& good, const std::string& bad);

// The branches that the move merges into the good point, each from where it forked.
std::vector<Suspects> merged_branches(const Git& git, const Point& good, const Move& move);

// The commits that a move of the workspace brings in by its pins, and then that move. Empty if it
// changes no pin that counts.
std::optional<Suspects> pinned_commits(BisectedCheckouts& checkouts, const Workspace& workspace,
                                       const Point& good, const Move& move);

}  // namespace jaxstack
