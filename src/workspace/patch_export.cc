#include "workspace/patch_export.h"

#include <cctype>

namespace jaxstack {
namespace {

std::string find_base(const Git& git, const std::string& since, const std::string& pinned) {
  std::string base = since;
  if (base.empty()) {
    Strings arguments = {"rev-list", "--first-parent", "HEAD", "--not", "--remotes", "--tags"};
    if (!git.resolve(pinned).empty()) arguments.push_back(pinned);
    const Strings local = split(git.output(arguments), "\n");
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

// The diff from `base`, with these files changed, to HEAD. The user's index is not touched.
std::string diff_to_head(const Runner& runner, const Git& git, const fs::path& scratch,
                         const std::string& base, const FileTree& before, const FileTree& after) {
  const auto with_index = [&](const Strings& arguments) {
    Command command = git.command(arguments);
    command.env["GIT_INDEX_FILE"] = scratch / "index";
    return runner.query_or_throw(command, "git cannot make the diff");
  };
  fs::create_directories(scratch);
  with_index({"read-tree", base});
  for (const std::string& path : differing_keys(before, after)) {
    if (!after.contains(path)) {
      with_index({"update-index", "--force-remove", "--", path});
      continue;
    }
    write_file(scratch / "blob", after.at(path).text);
    const std::string id =
        trim(git.output({"hash-object", "-w", "--no-filters", scratch / "blob"}));
    with_index({"update-index", "--add", "--cacheinfo",
                after.at(path).executable ? "100755" : "100644", id, path});
  }
  const std::string tree = trim(with_index({"write-tree", "--missing-ok"}));
  fs::remove_all(scratch);
  return git.output({"diff-tree", "--patch", "--no-renames", "--relative", tree, "HEAD"});
}

}  // namespace

fs::path export_patch(const Runner& runner, const Workspace& workspace, const PatchSeries& series,
                      const std::string& since, const std::string& name) {
  const SourceRecipe& source = series.source();
  const Git git(runner, series.checkout());
  const std::string pinned = pinned_commit(workspace, source);
  const std::string base = find_base(git, since, pinned);
  const Strings subjects =
      split(git.output({"log", "--reverse", "--format=%s", base + "..HEAD"}), "\n");
  const fs::path pin = pin_path(workspace, source);
  fs::path file =
      new_file(pin.parent_path(), name.empty() && !subjects.empty() ? subjects.back() : name);
  if (runner.skips(fmt::format("write {} and list it in {}", file.string(), pin.string())))
    return file;

  const FileTree at_base = series.files_at(base);
  const auto carried = patched(series, at_base, series.present_in(series.files_at("HEAD")));
  const std::string diff = diff_to_head(runner, git, workspace.state() / "export", base, at_base,
                                        carried.value_or(at_base));
  if (diff.empty()) {
    throw Error("the local commits change nothing that the listed patches do not",
                "commit your change first");
  }
  std::string text;
  for (const std::string& subject : subjects) text += "Subject: " + subject + "\n";
  text += "\n" + diff;
  const Patch patch = Patch::parse(text, "the diff");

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
  const std::string label =
      fmt::format("//{}:{}", relative_inside(pin.parent_path(), workspace.bazel_workspace()),
                  file.filename().string());
  const std::string listing = PinFile(read_file(pin), pin).with_patch(label, source.repository);
  write_file(file, text);
  write_file(pin, listing);
  return file;
}

}  // namespace jaxstack
