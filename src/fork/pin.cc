#include "fork/pin.h"

#include <regex>

#include "util/hash.h"
#include "util/scratch.h"
#include "workspace/patches.h"

namespace jaxstack {
namespace {

std::string with_commit(const std::string& url, const std::string& before,
                        const std::string& after) {
  static const std::regex gap(R"(\{\w*\}|%s)");
  return std::regex_replace(replace_all(url, before, after), gap, after);
}

// GitHub serves an archive under either of these two forms.
std::string repository_of(const std::string& url) {
  const std::string plain = replace_all(url, "://api.github.com/repos/", "://github.com/");
  return plain.substr(0, std::min(plain.rfind("/archive/"), plain.rfind("/tarball/")));
}

// Only that commit, and of its files only those that are read.
std::string fetch_pinned(const History& history, const std::string& url, const std::string& ref) {
  history.run({"init", "--quiet", "--bare"});
  history.run({"remote", "add", "origin", url});
  const Outcome fetched = history.git().query(
      {"fetch", "--quiet", "--depth=1", "--filter=blob:none", "--no-tags", "origin", "--", ref});
  if (!fetched.ok()) {
    throw usage_error(fmt::format("cannot fetch `{}` from {}: {}", ref, url, trim(fetched.err)),
                      "name a branch, a tag or a commit's full id of that repository");
  }
  return history.git().resolve("FETCH_HEAD");
}

class Checksums {
 public:
  Checksums(const Runner& runner, fs::path file) : runner_(runner), file_(std::move(file)) {}

  std::string of(const std::string& url) {
    if (known_.contains(url)) return known_[url];
    runner_.console().note("Downloading " + url);
    runner_.query_or_throw(
        {{"curl", "--fail", "--silent", "--show-error", "--location", "--globoff", "--retry", "3",
          "--output", file_, "--url", url}},
        "cannot download the archive",
        "check the network, and that the commit is in the repository that the pin names");
    return known_[url] = sha256_of(File::open(file_));
  }

 private:
  const Runner& runner_;
  fs::path file_;
  Variables known_;
};

void sort_patches(const Runner& runner, const Workspace& workspace, const SourceRecipe& source,
                  const History& pinned, const fs::path& folder, PinChange& change) {
  fs::create_directories(folder);
  Strings paths;
  const PatchSeries unplaced(runner, workspace, source, folder);
  for (const ListedPatch& listed : unplaced.patches()) append(paths, listed.patch.paths());
  for (const auto& [path, entry] : pinned.git().entries(change.after, paths)) {
    write_file(folder / path, pinned.git().blob(entry), entry.starts_with("100755") ? 0755 : 0644);
  }
  const PatchSeries series(runner, workspace, source, folder);
  for (const ListedPatch& listed : series.patches()) {
    if (listed.state == PatchState::conflicting) {
      change.conflicting[listed.name] = listed.conflict;
    } else {
      (listed.state == PatchState::missing ? change.needed : change.upstream)
          .push_back(listed.name);
    }
  }
}

}  // namespace

Strings PinChange::describe() const {
  Strings lines = {fmt::format("{}: {} -> {}", source, before, after)};
  for (const std::string& name : needed) lines.push_back("  still needed  " + name);
  for (const std::string& name : upstream)
    lines.push_back("  now upstream  " + name + " (taken off the list)");
  for (const auto& [name, place] : conflicting)
    lines.push_back(fmt::format("  conflicting   {} ({})", name, place));
  return lines;
}

PinChange plan_pin(const Runner& runner, const Workspace& given, const std::string& name,
                   const std::string& ref) {
  Workspace workspace = given;
  const SourceRecipe& source = workspace.recipe.source(name);
  // Bazel applies to the pin what a checkout may pass over.
  workspace.settings.sources.at(name).skip_patches.clear();
  PinChange change = {name, pinned_commit(workspace, source), "", "", {}, {}, {}, {}};
  if (change.before.empty())
    throw usage_error(fmt::format("{} pins no commit of {}", workspace.recipe.name, name),
                      "check `pin_files` in the recipe");
  std::map<fs::path, PinFile> files;
  std::string url;
  for (const std::string& file : source.pin_files) {
    const fs::path path = workspace.bazel_workspace() / file;
    const PinFile& pin =
        files.emplace(path, PinFile(read_file_if_present(path).value_or(""), path)).first->second;
    if (url.empty()) url = pin.url();
  }
  if (url.empty())
    throw Error(pin_path(workspace, source).string() + " names no URL",
                "write the archive's or the repository's URL as one string");
  const ScratchFolder scratch;
  fs::create_directories(scratch.path() / "pinned");
  const History pinned(runner, scratch.path() / "pinned");
  change.after = fetch_pinned(pinned, repository_of(url), ref);
  sort_patches(runner, workspace, source, pinned, scratch.path() / "files", change);

  Checksums checksums(runner, scratch.path() / "archive");
  const auto checksum = [&] {
    return change.sha256 = checksums.of(with_commit(url, change.before, change.after));
  };
  std::map<fs::path, std::string> texts;
  for (const auto& [path, pin] : files)
    texts[path] = PinFile(pin.with_pin(change.before, change.after, checksum), path)
                      .without_patches(change.upstream);
  const fs::path module = workspace.bazel_workspace() / "MODULE.bazel";
  const PinFile overrides(read_file_if_present(module).value_or(""), module);
  const std::string moved =
      overrides.with_override(source.repository, change.after,
                              [&](const std::string& archive) { return checksums.of(archive); });
  texts[module] = PinFile(moved, module).without_patches(change.upstream, source.repository);
  for (const auto& [path, text] : texts) {
    if (text != read_file_if_present(path).value_or(""))
      change.files[relative_inside(path, workspace.root)] = text;
  }
  return change;
}

PinChange propose_pin(const Fork& fork, const Workspace& workspace, const std::string& source,
                      const std::string& ref) {
  const History& history = fork.history();
  const std::string& base = fork.options().trunk;
  const std::string branch = "pin-" + source;
  const GitHub github = fork.github();
  std::map<std::string, std::string> tips = fork.fetch({base, branch});
  const std::string trunk = fork.required(tips[base], base, "--trunk");
  constexpr const char* kTrailer = "Made-by: jaxstack pin";
  // What people have added, such as a reworked patch, is built on.
  const bool has_work = !tips[branch].empty() &&
                        !history
                             .lines({"rev-list", "--invert-grep",
                                     fmt::format("--grep={}", kTrailer), tips[branch], "^" + trunk})
                             .empty();
  const std::string parent = has_work ? tips[branch] : trunk;

  // That commit's files, in an index and a folder of our own.
  const ScratchFolder scratch;
  const Variables index = {{"GIT_INDEX_FILE", scratch.path() / "index"}};
  history.run({"read-tree", parent}, "", index);
  history.run({"checkout-index", "--all", "--ignore-skip-worktree-bits",
               "--prefix=" + (scratch.path() / "tree/").string()},
              "", index);
  Workspace copy = workspace;
  const std::string prefix = history.line({"rev-parse", "--show-prefix"});
  copy.root = resolve_path(scratch.path() / "tree", prefix + ".");
  PinChange change = plan_pin(fork.runner(), copy, source, ref);
  if (change.files.empty() && !has_work) return change;
  std::string entries;
  for (const auto& [path, text] : change.files) {
    entries +=
        fmt::format("100644 {}\t{}{}\n",
                    trim(history.run({"hash-object", "-w", "--stdin", "--path", path}, text)),
                    prefix, path.string());
  }
  if (!entries.empty()) history.run({"update-index", "--index-info"}, entries, index);
  const std::string tree = trim(history.run({"write-tree"}, "", index));
  const std::string title = fmt::format("Pin {} to {}", source, change.after.substr(0, 12));
  if (tips[branch].empty() || tree != history.tree_of(tips[branch])) {
    fork.push({{branch, tips[branch],
                history.commit(tree, {parent}, fmt::format("{}\n\n{}", title, kTrailer))}});
  }
  const Json pull =
      github.ensure_pull_request(branch, base, title,
                                 trim("This moves the pin, and sorts the carried patches." +
                                      markdown_block(change.describe())));
  if (!pull.is_null()) change.pull_request = pull.value("html_url", "");
  return change;
}

}  // namespace jaxstack
