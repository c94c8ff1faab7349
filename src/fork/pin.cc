#include "fork/pin.h"

#include <regex>

#include "sources/checkout_files.h"
#include "sources/patches.h"
#include "sources/pin_file.h"
#include "sources/pin_override.h"
#include "sources/pin_url.h"
#include "util/hash.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

std::string with_commit(const std::string& url, const std::string& before,
                        const std::string& after) {
  static const std::regex gap(R"(\{\w*\}|%s)");
  return std::regex_replace(replace_all(url, before, after), gap, after);
}

// Only that commit, and of its files only those that are read.
std::string fetch_pinned(const Git& git, const std::string& url, const std::string& ref) {
  git.output({"init", "--quiet", "--bare"});
  git.output({"remote", "add", "origin", url});
  const Outcome fetched = git.query(
      {"fetch", "--quiet", "--depth=1", "--filter=blob:none", "--no-tags", "origin", "--", ref});
  if (!fetched.ok()) {
    throw usage_error(fmt::format("cannot fetch `{}` from {}: {}", ref, url, trim(fetched.err)),
                      "name a branch, a tag or a commit's full id of that repository");
  }
  return git.resolve("FETCH_HEAD");
}

constexpr std::string_view kNoChecksum =
    "0000000000000000000000000000000000000000000000000000000000000000";

class Checksums {
 public:
  Checksums(const Runner& runner, fs::path file) : runner_(runner), file_(std::move(file)) {}

  // A dry run downloads nothing, and has `kNoChecksum`.
  std::string of(const std::string& url) {
    if (known_.contains(url)) return known_[url];
    runner_.done("Downloading " + url);
    runner_.run_or_throw(
        {{"curl", "--fail", "--silent", "--show-error", "--location", "--globoff", "--retry", "3",
          "--output", file_, "--url", url}},
        "cannot download the archive",
        "check the network, and that the commit is in the repository that the pin names");
    return known_[url] = runner_.obtain(std::string(kNoChecksum),
                                        [&] { return sha256_of(File::open(file_)); });
  }

 private:
  const Runner& runner_;
  fs::path file_;
  Variables known_;
};

void sort_patches(const Runner& runner, const Workspace& workspace, const SourceRecipe& source,
                  const Git& pinned, const fs::path& folder, PinChange& change) {
  fs::create_directories(folder);
  Strings paths;
  const PatchSeries unplaced(runner, workspace, source, folder);
  for (const ListedPatch& listed : unplaced.patches()) append(paths, listed.patch.paths());
  for (const auto& [path, file] : read_committed_files(pinned, change.after, paths))
    write_file(folder / path, file.text, file.executable ? 0755 : 0644);
  const PatchSeries series(runner, workspace, source, folder);
  for (const ListedPatch& listed : series.patches()) {
    if (listed.state == PatchState::conflicting) {
      change.conflicting[listed.name] = listed.conflict;
    } else if (listed.is_partial) {
      change.conflicting[listed.name] = "the commit has only a part of it";
    } else {
      (listed.state == PatchState::missing ? change.needed : change.upstream)
          .push_back(listed.name);
    }
  }
}

// Adds the pin's files, moved to the new commit, to the change.
void rewrite_pin(const Workspace& workspace, const SourceRecipe& source, const Pin& pin,
                 const std::function<std::string(const std::string&)>& checksum,
                 PinChange& change) {
  const auto add = [&](const fs::path& path, const std::string& text) {
    if (text != read_file(path)) change.files[relative_inside(path, workspace.root)] = text;
  };
  if (!pin.module.empty()) {
    const auto in = [&](const std::string& text) {
      std::optional<ModuleOverride> found = ModuleOverride::find(text, pin.file, pin.module);
      if (!found) throw Error(pin.file.string() + " has just changed", "run the command again");
      return std::move(*found);
    };
    add(pin.file, in(in(read_file(pin.file)).with_commit(change.after, checksum))
                      .without_patches(change.upstream));
    return;
  }
  for (const std::string& name : source.pin_files) {
    const fs::path path = workspace.bazel_workspace() / name;
    if (!fs::exists(path)) continue;
    const std::string moved =
        PinFile(read_file(path), path).with_pin(pin.commit, change.after, [&] {
          return checksum(with_commit(pin.archive, pin.commit, change.after));
        });
    add(path, PinFile(moved, path).without_patches(change.upstream));
  }
}

// Moves a dormant pin of the same repository along, and returns what there is to say of it.
std::string tend_dormant_pin(const Workspace& workspace, const SourceRecipe& source,
                             const Pin& live, Checksums& checksums, PinChange& change) {
  std::optional<Pin> dormant = dormant_pin(workspace, source);
  if (!dormant || dormant->commit.empty()) return "";
  const std::string subject = fmt::format("{} is dormant, since Bazel follows {}",
                                          relative_inside(dormant->file, workspace.root),
                                          relative_inside(live.file, workspace.root));
  // A revision.bzl whose rule has gone names no repository, but shows which by its commit.
  if (dormant->archive.empty() && dormant->url.empty() && dormant->commit == live.commit &&
      !live.archive.empty()) {
    dormant->url = live.url;
    dormant->archive = live.archive;
  }
  std::string obstacle = dormant->url.empty() ? "it names no repository"
                                              : "it names another repository, " + dormant->url;
  if (same_repository(dormant->url, live.url)) {
    try {
      PinChange both = change;
      rewrite_pin(
          workspace, source, *dormant, [&](const std::string& url) { return checksums.of(url); },
          both);
      change = std::move(both);
      if (dormant->commit == live.commit) return "";
      return fmt::format("{}. It named {} against {}; both move to {}", subject, dormant->commit,
                         live.commit, change.after);
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
      obstacle = error.what();
    }
  }
  if (dormant->commit == change.after) return "";
  return fmt::format("{}. It stays at {} and disagrees with {}: {}", subject, dormant->commit,
                     change.after, obstacle);
}

}  // namespace

Strings PinChange::describe(bool is_done) const {
  Strings lines = {fmt::format("{}: {} -> {}", source, before, after)};
  for (const std::string& name : needed) lines.push_back("  still needed  " + name);
  for (const std::string& name : upstream)
    lines.push_back(
        fmt::format("  now upstream  {} ({}taken off the list)", name, is_done ? "" : "to be "));
  for (const auto& [name, place] : conflicting)
    lines.push_back(fmt::format("  conflicting   {} ({})", name, place));
  return lines;
}

PinChange plan_pin(const Runner& runner, const Workspace& given, const std::string& name,
                   const std::string& ref) {
  // Bazel applies to the pin what a checkout may pass over.
  Settings settings = given.settings;
  settings.sources.at(given.recipe.source(name).name).skip_patches.clear();
  const Workspace workspace = {given.root, given.recipe, std::move(settings)};
  const SourceRecipe& source = workspace.recipe.source(name);
  const Pin pin = live_pin(workspace, source).value_or(Pin());
  PinChange change = {name, pin.commit, "", "", {}, {}, {}, {}};
  if (change.before.empty()) {
    throw usage_error(fmt::format("{} pins no commit of {}", workspace.recipe.name, name),
                      overridden_module(workspace, source).empty()
                          ? "check `pin_files` in the recipe"
                          : "give its module an archive_override or a git_override with a commit");
  }
  if (!pin.unreadable_patches.empty())
    throw Error(pin.unreadable_patches, "write the list as plain labels");
  // An archive on a mirror does not tell where it came from.
  const std::string url =
      pin.url.empty() && !pin.archive.empty() ? workspace.settings.sources.at(name).url : pin.url;
  if (url.empty()) {
    throw Error(
        pin.patch_list.string() + " names no URL of a repository",
        fmt::format(
            "write the archive's or the repository's URL as one string, or set `sources.{}.url`",
            name));
  }
  const ScratchFolder scratch;
  fs::create_directories(scratch.path() / "pinned");
  const Git pinned(runner, scratch.path() / "pinned");
  change.after = fetch_pinned(pinned, url, ref);
  sort_patches(runner, workspace, source, pinned, scratch.path() / "files", change);

  Checksums checksums(runner, scratch.path() / "archive");
  rewrite_pin(
      workspace, source, pin,
      [&](const std::string& archive) { return change.sha256 = checksums.of(archive); }, change);
  if (change.sha256 == kNoChecksum) change.sha256.clear();
  change.dormant = tend_dormant_pin(workspace, source, pin, checksums, change);
  return change;
}

PinChange propose_pin(const Fork& fork, const Workspace& workspace, const std::string& source,
                      const std::string& ref) {
  const Git& git = fork.git();
  const std::string& base = fork.options().trunk;
  const std::string branch = "pin-" + source;
  const GitHub github = fork.github();
  std::map<std::string, std::string> tips = fork.fetch({base, branch});
  const std::string trunk = fork.required(tips[base], base, "--trunk");
  constexpr const char* kTrailer = "Made-by: jaxstack pin";
  // What people have added, such as a reworked patch, is built on.
  const bool has_work =
      !tips[branch].empty() &&
      !git.log({"--invert-grep", fmt::format("--grep={}", kTrailer), tips[branch], "^" + trunk})
           .empty();
  const std::string parent = has_work ? tips[branch] : trunk;

  const ScratchFolder scratch;
  const ScratchIndex index(git, parent);
  index.run({"checkout-index", "--all", "--ignore-skip-worktree-bits",
             "--prefix=" + (scratch.path() / "tree/").string()});
  const std::string prefix = git.in(workspace.root).prefix();
  const Workspace copy = {resolve_path(scratch.path() / "tree", prefix + "."), workspace.recipe,
                          workspace.settings};
  // It is not committed, and may choose the dependency system.
  if (const auto rc = read_file_if_present(workspace.bazel_workspace() / ".bazelrc.user"))
    write_file(copy.bazel_workspace() / ".bazelrc.user", *rc);
  PinChange change = plan_pin(fork.runner(), copy, source, ref);
  if (change.files.empty() && !has_work) return change;
  FileVersions files;
  for (const auto& [path, text] : change.files) {
    const std::string name = prefix + path.string();
    files[name] = {"100644",
                   trim(git.output({"hash-object", "-w", "--stdin", "--path", name}, text))};
  }
  index.set(files);
  const std::string tree = index.tree();
  const std::string title = fmt::format("Pin {} to {}", source, change.after.substr(0, 12));
  if (tips[branch].empty() || tree != git.tree_of(tips[branch])) {
    fork.push({{branch, tips[branch],
                git.commit(tree, {parent}, fmt::format("{}\n\n{}", title, kTrailer))}});
  }
  const Json pull = github.ensure_pull_request(
      branch, base, title,
      trim("This moves the pin, and sorts the carried patches." +
           markdown_block(change.describe(true)) + "\n" + change.dormant));
  if (!pull.is_null()) change.pull_request = pull.value("html_url", "");
  return change;
}

}  // namespace jaxstack
