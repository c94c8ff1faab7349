#include "sources/patch_export.h"

#include <cctype>

#include "sources/checkout_files.h"
#include "sources/pin_file.h"
#include "sources/pin_override.h"
#include "tools/git.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

std::string find_base(const Git& git, const std::string& since, const std::string& pinned) {
  std::string base = since;
  if (base.empty()) {
    Strings arguments = {"rev-list", "--first-parent", "HEAD", "--not", "--remotes", "--tags"};
    if (!git.resolve(pinned).empty()) arguments.push_back(pinned);
    const Strings local = git.lines(arguments);
    if (local.empty()) {
      throw Error("there are no local commits to export",
                  "commit your change, or name a base with --since");
    }
    base = local.back() + "^";
  }
  std::string commit = git.resolve(base);
  if (commit.empty()) {
    throw usage_error(
        since.empty() ? "every commit of the checkout is local" : "there is no commit " + since,
        "name the commit before your first with --since");
  }
  return commit;
}

// "0007-Fix-the-thing.patch", numbered after those in the folder.
fs::path new_file(const fs::path& folder, const std::string& title) {
  int number = 0;
  for (const fs::path& file : list_directory(folder)) {
    const std::vector<int> numbers = version_numbers(file.filename().string());
    if (!numbers.empty()) number = std::max(number, numbers[0]);
  }
  std::string words = title.substr(0, 52);
  if (words.ends_with(".patch")) words.resize(words.size() - 6);
  std::replace_if(
      words.begin(), words.end(), [](unsigned char c) { return c != '_' && std::isalnum(c) == 0; },
      ' ');
  const Strings parts = split(words, " ");
  return folder /
         fmt::format("{:04}-{}.patch", number + 1, parts.empty() ? "change" : join(parts, "-"));
}

// The files of `commit` after each listed patch that passes the filter. Empty if one does not
// apply.
std::optional<FileTree> patched(const PatchSeries& series, FileTree tree,
                                const std::vector<bool>& wanted) {
  const std::vector<bool> present = series.present_in(tree);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (present[i] || !wanted[i]) continue;
    Application next = apply_patch(series.patches()[i].patch, tree, series.fuzz());
    if (!next.tree) return std::nullopt;
    tree = std::move(*next.tree);
  }
  return tree;
}

// The files of the base after the listed patches that were committed along with the user's work.
std::optional<FileTree> committed_patches(const PatchSeries& series, const FileTree& at_base) {
  FileTree at_head = series.files_at("HEAD");
  // `git commit --all` takes a patch's edits, but not the files that it adds.
  Strings uncommitted;
  const std::vector<bool> all(series.patches().size(), true);
  for (const auto& [path, file] : patched(series, at_base, all).value_or(FileTree())) {
    if (!at_base.contains(path) && at_head.emplace(path, file).second) uncommitted.push_back(path);
  }
  std::optional<FileTree> tree = patched(series, at_base, series.present_in(at_head));
  for (const std::string& path : tree ? uncommitted : Strings()) tree->erase(path);
  return tree;
}

// Beside a rule. An override's go with its other patches, or where the rule's went.
fs::path folder_for_patches(const Workspace& workspace, const SourceRecipe& source,
                            const Pin& pin) {
  if (pin.module.empty()) return pin.patch_list.parent_path();
  if (!pin.patches.empty()) return pin.patches.back().parent_path();
  for (const std::string& name : source.pin_files) {
    fs::path folder = (workspace.bazel_workspace() / name).parent_path();
    if (fs::is_directory(folder)) return folder;
  }
  return workspace.bazel_workspace() / "patches" / source.name;
}

// The nearest folder at or above this one that has a BUILD file.
std::optional<fs::path> package_of(fs::path folder, const fs::path& bazel_workspace) {
  for (; !relative_inside(folder, bazel_workspace).starts_with('/');
       folder = folder.parent_path()) {
    if (fs::is_regular_file(folder / "BUILD") || fs::exists(folder / "BUILD.bazel")) return folder;
    if (folder == folder.root_path()) break;
  }
  return std::nullopt;
}

}  // namespace

fs::path export_patch(const Runner& runner, const Workspace& workspace, const PatchSeries& series,
                      const std::string& since, const std::string& name) {
  const SourceRecipe& source = series.source();
  const Git git(runner, series.checkout());
  const std::optional<Pin> pin = live_pin(workspace, source);
  if (!pin) {
    throw Error(
        fmt::format("{} has no pin of {} to list a patch in", workspace.recipe.name, source.name),
        "give its module an override in MODULE.bazel, or check `pin_files` in the recipe");
  }
  const std::string& pinned = pin->commit;
  const fs::path& list = pin->patch_list;
  const std::optional<ModuleOverride> module_override =
      pin->module.empty() ? std::nullopt : ModuleOverride::find(read_file(list), list, pin->module);
  const std::size_t strip = module_override ? module_override->new_patch_strip() : pin->patch_strip;
  const std::string base = find_base(git, since, pinned);
  const Strings subjects = git.lines({"log", "--reverse", "--format=%s", base + "..HEAD"});
  const fs::path folder = folder_for_patches(workspace, source, *pin);
  fs::path file = new_file(folder, name.empty() && !subjects.empty() ? subjects.back() : name);
  if (runner.skips(fmt::format("write {} and list it in {}", file.string(), list.string())))
    return file;

  const FileTree at_base = series.files_at(base);
  const std::optional<FileTree> carried = committed_patches(series, at_base);
  const std::string diff = git.output(
      {"diff-tree", "--patch", "--no-renames", "--relative",
       "--src-prefix=" + diff_prefix('a', strip), "--dst-prefix=" + diff_prefix('b', strip),
       tree_with_change(git, base, at_base, carried.value_or(at_base)), "HEAD"});
  if (diff.empty()) {
    throw Error("the local commits change nothing that the listed patches do not",
                "commit your change first");
  }
  std::string text;
  for (const std::string& subject : subjects) text += "Subject: " + subject + "\n";
  text += "\n" + diff;
  const Patch patch = Patch::parse(text, "the diff", strip);

  // Bazel will apply it to the pinned commit, after all the others.
  if (!git.resolve(pinned).empty()) {
    const auto tree = patched(series, series.files_at(pinned, patch.paths()),
                              std::vector(series.patches().size(), true));
    const Application result = apply_patch(patch, tree.value_or(FileTree()), series.fuzz());
    if (tree && !result.tree) {
      throw Error(fmt::format("the patch would not apply to the pinned commit {}: {}",
                              pinned.substr(0, 10), result.conflict),
                  "rebase your commits onto that commit and the listed patches, or move the pin; "
                  "nothing was written");
    }
  }
  const std::optional<fs::path> package = package_of(folder, workspace.bazel_workspace());
  const std::string package_name =
      relative_inside(package.value_or(folder), workspace.bazel_workspace());
  const std::string label = fmt::format("//{}:{}", package_name == "." ? "" : package_name,
                                        relative_inside(file, package.value_or(folder)));
  const std::string listing =
      module_override ? module_override->with_patch(label)
                      : PinFile(read_file(list), list).with_patch(label, source.repository);
  // Bazel finds no file outside a package.
  if (!package) write_file(folder / "BUILD.bazel", "");
  write_user_file(file, text);
  write_user_file(list, listing);
  return file;
}

}  // namespace jaxstack
