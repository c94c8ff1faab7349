#include "prebuilt/placement.h"

#include "tools/clone.h"
#include "util/shell.h"

namespace jaxstack {

bool Placement::is_as_placed() const {
  if (!fs::is_directory(source_.path / ".git")) return false;
  const std::string placed = git_.resolve(kPlacedRef);
  return !placed.empty() && placed == git_.resolve("HEAD");
}

bool Placement::is_new_clone() const { return is_as_placed() && git_.branch().empty(); }

std::string Placement::free_branch_name() const {
  std::string name = branch_;
  for (int number = 2; !git_.resolve("refs/heads/" + name).empty(); ++number)
    name = fmt::format("{}-{}", branch_, number);
  return name;
}

void Placement::move_if_untouched(const std::string& commit) const {
  if (!is_as_placed()) return;
  const std::string present = git_.branch();
  const bool is_there = git_.resolve("HEAD") == commit;
  if (!present.empty() && (is_there || !present.starts_with("prebuilt-"))) return;
  if (!is_there &&
      !git_.output({"--no-optional-locks", "status", "--porcelain", "--untracked-files=no"})
           .empty())
    return;

  // The present branch holds nothing of the user's, so it may be pointed elsewhere.
  const bool is_reused = present != branch_ && git_.is_ancestor(commit, "refs/heads/" + branch_);
  const std::string branch = is_reused || present == branch_ ? branch_ : free_branch_name();
  Strings arguments = {"checkout", "--quiet", "--no-overwrite-ignore"};
  append(arguments, is_reused ? Strings{branch, "--"} : Strings{"-B", branch, commit, "--"});
  const std::string failure =
      fmt::format("cannot put {} at {}", source_.name, short_commit(commit));
  const std::string hint = "mend what git reports, then run `jaxstack develop`";
  runner_.run_or_throw(git_.command(arguments), failure, hint);
  runner_.run_or_throw(git_.command({"update-ref", kPlacedRef, commit}), failure, hint);
  runner_.done(
      fmt::format("{} is on the branch {}, from {}", source_.name, branch, short_commit(commit)));
}

std::optional<Error> Placement::distance_from(const BaseCandidate& base) const {
  // More than a person's own work or a series of fixes: XLA takes as many in a day.
  constexpr std::size_t kMostCommitsAbove = 25;
  const bool descends = git_.is_ancestor(base.upstream, "HEAD");
  const std::string most = fmt::format("--max-count={}", kMostCommitsAbove + 1);
  const std::string placed = git_.resolve(kPlacedRef);
  const bool has_own_work = !placed.empty() && git_.is_ancestor(placed, "HEAD");
  // An earlier base above this one brings commits that are not the user's.
  const bool is_on_other_base =
      has_own_work && placed != base.commit && git_.is_ancestor(base.upstream, placed);
  if (descends && !is_on_other_base &&
      split(git_.output({"rev-list", most, base.upstream + "..HEAD", "--"}), "\n").size() <=
          kMostCommitsAbove)
    return std::nullopt;
  const Strings command =
      has_own_work && placed != base.commit
          ? Strings{"rebase", "--autostash", "--onto", short_commit(base.commit),
                    short_commit(placed)}
          : Strings{"switch", "--create", free_branch_name(), short_commit(base.commit)};
  return Error(
      fmt::format("{} {} {}, which the published wheels were built from, and was not moved",
                  source_.name, descends ? "is well past" : "does not descend from",
                  short_commit(base.upstream)),
      fmt::format("run `git -C {} {}`",
                  shell_quote(relative_inside(source_.path, fs::current_path())),
                  shell_join(command)));
}

}  // namespace jaxstack
