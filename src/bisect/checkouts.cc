#include "bisect/checkouts.h"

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

}  // namespace

BisectedCheckouts::BisectedCheckouts(const Runner& runner, const Workspace& workspace)
    : runner_(runner), workspace_(workspace), paths_({{workspace.recipe.name, workspace.root}}) {
  const Git own(runner, workspace.root);
  if (!own.tracks_folder())
    throw usage_error(workspace.root.string() + " is not in a git repository", "commit it first");
  const std::string top = own.output({"rev-parse", "--show-toplevel"});
  for (const Source& source : sources_of(workspace)) {
    const Git git(runner, source.path);
    if (fs::is_directory(source.path) && git.tracks_folder() &&
        git.output({"rev-parse", "--show-toplevel"}) != top)
      paths_[source.name] = source.path;
  }
}

std::string BisectedCheckouts::commit_of(const std::string& source,
                                         const Revision& revision) const {
  if (revision.carried.empty()) return revision.commit;
  const History below = history(source);
  // From a subfolder, git would name paths in two ways.
  const Outcome top = below.git().query({"rev-parse", "--show-toplevel"});
  const History whole(runner_, top.ok() ? fs::path(trim(top.out)) : paths_.at(source));
  const MergeResult merged = whole.merge(revision.commit, revision.carried);
  return whole.stand_in(whole.with_paths(merged.tree, revision.commit, merged.conflicts),
                        {revision.commit, revision.carried});
}

Strings BisectedCheckouts::conflicts_of(const std::string& source, const Revision& revision) const {
  if (revision.carried.empty()) return {};
  return history(source).merge(revision.commit, revision.carried).conflicts;
}

std::optional<Pin> BisectedCheckouts::pin_at(const SourceRecipe& source,
                                             const std::string& revision) const {
  const std::string commit = commit_of(workspace_.recipe.name, Revision::parse(revision));
  const Git git(runner_, workspace_.root);
  std::optional<Pin> pin =
      live_pin(workspace_, source, [&](const fs::path& path) -> std::optional<std::string> {
        const std::string below = relative_inside(path, workspace_.root);
        // The user's own rc files hold at every step.
        if (below.starts_with('/') || path.filename() == ".bazelrc.user")
          return read_file_if_present(path);
        const Outcome file = git.query({"cat-file", "blob", fmt::format("{}:./{}", commit, below)});
        return file.ok() ? std::optional(file.out) : std::nullopt;
      });
  return pin && !pin->commit.empty() ? pin : std::nullopt;
}

std::string BisectedCheckouts::fetch(const std::string& source, const Pin& pin) {
  if (!paths_.contains(source) && !pin.url.empty()) paths_[source] = cached_clone(runner_, pin.url);
  if (paths_.contains(source)) {
    const Git git(runner_, paths_.at(source));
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
    point[source->name] =
        pin ? fetch(source->name, *pin) : history(source->name).git().resolve("HEAD");
  }
  return point;
}

}  // namespace jaxstack
