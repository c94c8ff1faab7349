#pragma once

#include <map>
#include <optional>
#include <string>

#include "tools/git.h"
#include "tools/github.h"

namespace jaxstack {

// Names the fork's remote and branches, and its upstream.
struct ForkOptions {
  std::string remote = "origin";
  std::string trunk = "rocm-main";
  std::string mirror = "main";
  std::string upstream = {};         // A URL or a remote's name.
  std::string upstream_branch = {};  // By default, the mirror's name.
  std::string repository = {};       // OWNER/NAME, where the remote's URL does not say.
  bool uses_github = true;
};

// A clone of a fork. What it fetches goes below refs/jaxstack/, so the clone's own branches stay.
// In a dry run it moves no ref, and keeps what it fetches or makes outside the clone.
class Fork {
 public:
  Fork(const Runner& runner, const fs::path& directory, ForkOptions options);

  const Runner& runner() const { return runner_; }
  const ForkOptions& options() const { return options_; }
  const Git& git() const { return git_; }
  const fs::path& git_folder() const { return git_folder_; }
  // What a remote or a URL is called on GitHub, whatever SSH alias it is reached by.
  std::optional<RepositoryName> hosted_name(const std::string& source) const;
  // A client for the fork's repository.
  GitHub github() const;

  // Where `fetch` keeps a ref of the fork.
  static std::string private_ref(const std::string& name);
  // Fetches these refs of the fork, and returns the commit of each; "" for one that it lacks.
  // A name without `refs/` is a branch's.
  std::map<std::string, std::string> fetch(const Strings& names) const;
  // Whether the commit is here, or the fork still serves it.
  bool fetch_commit(const std::string& id) const;
  // Throws if `commit` is empty.
  const std::string& required(const std::string& commit, const std::string& branch,
                              const std::string& flag) const;

  // The remote or URL to fetch upstream from; "" if none is given and GitHub may not be asked.
  std::string upstream_source(bool may_ask) const;
  std::string upstream_branch() const {
    return options_.upstream_branch.empty() ? options_.mirror : options_.upstream_branch;
  }
  // Fetches upstream's branch from `source`, and returns its commit.
  std::string fetch_upstream(const std::string& source) const;
  // Its commit; "" if there is no such tag, or no flag or remote names upstream.
  std::string fetch_upstream_tag(const std::string& name) const;
  // From upstream's URL, or else the fork's parent on GitHub.
  RepositoryName upstream_name() const;

  // A ref of the fork to move.
  struct Update {
    std::string ref;
    std::string from;  // What the fork must still have there; "" for nothing.
    std::string to;
  };
  // All or none, and never over what was pushed meanwhile.
  void push(const std::vector<Update>& updates) const;

  // Throws unless git accepts it as the name of a branch.
  void check_branch_name(const std::string& name) const;

 private:
  // `refs` says where to keep each ref of the source. Returns the id of each; "" for one it lacks.
  Variables fetch_refs(const std::string& source, const Variables& refs,
                       bool may_lack = true) const;

  const Runner& runner_;
  ForkOptions options_;
  Git git_;
  fs::path git_folder_;
};

}  // namespace jaxstack
