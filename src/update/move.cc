#include "update/move.h"

#include <set>

#include "sources/checkout_files.h"
#include "util/interrupt.h"
#include "util/shell.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckoutMove, source, checkout, pin, from, to, branch, before,
                                   after, rebased, patches_off, patches_on)

namespace {

constexpr int kMoveVersion = 1;
// In the checkout, so that a rename puts each file in place.
constexpr const char* kStagedFolder = ".jaxstack-update";

fs::path move_note_path(const Workspace& workspace, const std::string& source) {
  return workspace.state() / "updating" / (source + ".json");
}

Strings written_paths(ChangedFiles changes) {
  std::erase_if(changes, [](const ChangedFile& change) { return change.after.blob.empty(); });
  return paths_of(changes);
}

// Those of the move's paths that are still as before. Throws if one is neither so nor finished.
Strings files_to_replace(const Git& git, const CheckoutMove& move, const Strings& paths) {
  const std::string now = tree_from_disk(git, move.checkout, move.before, paths);
  const Strings changed = paths_of(file_changes(git, move.before, now));
  Strings pending = paths_of(file_changes(git, now, move.after));
  Strings edited;
  const std::set<std::string> known(changed.begin(), changed.end());
  std::copy_if(pending.begin(), pending.end(), std::back_inserter(edited),
               [&](const std::string& path) { return known.contains(path); });
  // One that the user has moved out of the way is simply written.
  std::erase_if(edited,
                [&](const std::string& path) { return !has_checkout_file(move.checkout, path); });
  if (edited.empty()) return pending;
  throw Error(
      fmt::format("{} has been edited since its update began: {}", move.source, summarize(edited)),
      "move those files out of the checkout, and run `jaxstack update` again");
}

void replace_files(const Git& git, const CheckoutMove& move) {
  const fs::path staged = move.checkout / kStagedFolder;
  fs::remove_all(staged);
  make_ignored_folder(staged);
  const ChangedFiles changes = file_changes(git, move.before, move.after);
  const Strings listed = written_paths(changes);
  ScratchIndex(git, move.after)
      .run({"checkout-index", "--force", "--prefix=" + (staged / "files/").string(), "-z",
            "--stdin"},
           listed);
  const std::set<std::string> kept(listed.begin(), listed.end());
  Strings pending = files_to_replace(git, move, paths_of(changes));
  if (const Strings obstacles = obstacles_to(git, move); !obstacles.empty()) {
    throw Error(fmt::format("{} has got files in the way since its update began: {}", move.source,
                            summarize(obstacles)),
                "move those files out of the checkout, and run `jaxstack update` again");
  }
  // Removals first, since a file may give way to a folder.
  std::stable_partition(pending.begin(), pending.end(),
                        [&](const std::string& path) { return !kept.contains(path); });
  for (const std::string& path : pending) {
    throw_if_interrupted();
    if (kept.contains(path)) place_checkout_file(move.checkout, path, staged / "files" / path);
    if (!kept.contains(path)) remove_checkout_file(move.checkout, path);
  }
  fs::remove_all(staged);
}

// git wants an empty folder for a submodule that is not checked out.
void replace_submodule_folders(const CheckoutMove& move) {
  for (const auto& [path, commits] : move.submodules) {
    const fs::path folder = move.checkout / path;
    if (commits.first.empty()) {
      fs::create_directories(folder);
      Console::warn(fmt::format("{} has a new submodule, {}, which is empty", move.source, path),
                    "if the build needs it, run `" +
                        shell_join({"git", "-C", relative_inside(move.checkout, fs::current_path()),
                                    "submodule", "update", "--init", "--recursive", "--", path}) +
                        "`");
    } else if (commits.second.empty() && !has_checkout_file(move.checkout, path)) {
      remove_checkout_file(move.checkout, path);
      if (fs::exists(folder / ".git"))
        Console::warn(fmt::format("{} no longer has the submodule {}", move.source, path),
                      "delete " + folder.string() + " unless it holds work of yours");
    }
  }
}

void move_head(const Git& git, const CheckoutMove& move) {
  const ScratchIndex copy(git);
  move_index(copy, move);
  copy.run({"update-index", "-q", "--refresh"});
  if (fs::exists(git.index_file().string() + ".lock")) {
    throw Error("git is at work in " + move.checkout.string(),
                "when it has finished, run `jaxstack update` again");
  }
  copy.replace_the_users();
  Strings arguments = {"update-ref", "-m",
                       move.rebased.empty() ? "jaxstack update" : "jaxstack update (rebase)"};
  if (move.rebased.empty()) arguments.emplace_back("--no-deref");
  append(arguments, {"HEAD", move.to, move.from});
  git.output(arguments);
}

}  // namespace

SubmoduleChanges submodule_changes(const Git& git, const CheckoutMove& move) {
  SubmoduleChanges changes;
  for (const auto& [path, before, after] : git.changes(move.from, move.to)) {
    if (before.is_submodule()) changes[path].first = before.blob;
    if (after.is_submodule()) changes[path].second = after.blob;
  }
  return changes;
}

ChangedFiles file_changes(const Git& git, const std::string& before, const std::string& after) {
  const auto is_file = [](const FileVersion& each) {
    return !each.mode.empty() && !each.is_submodule();
  };
  ChangedFiles changes = git.changes(before, after);
  std::erase_if(changes, [&](const ChangedFile& each) {
    return !is_file(each.before) && !is_file(each.after);
  });
  return changes;
}

std::string tree_from_disk(const Git& git, const fs::path& checkout, const std::string& tree,
                           const Strings& paths) {
  Strings files;
  Strings absent;
  for (const std::string& path : paths)
    (has_checkout_file(checkout, path) ? files : absent).push_back(path);
  const ScratchIndex index(git, tree);
  index.run({"update-index", "--force-remove", "-z", "--stdin"}, absent);
  index.run({"update-index", "--add", "--replace", "-z", "--stdin"}, files);
  return index.tree();
}

void move_index(const ScratchIndex& copy, const CheckoutMove& move) {
  try {
    copy.run({"read-tree", "-m", "-i", move.from, move.to});
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    throw Error(fmt::format("{} has staged changes that are in the way: {}", move.checkout.string(),
                            error.what()),
                fmt::format("commit them, or unstage them with `git -C {} reset`",
                            shell_quote(move.checkout.string())));
  }
}

Strings obstacles_to(const Git& git, const CheckoutMove& move) {
  const ChangedFiles changes = file_changes(git, move.before, move.after);
  Strings written = written_paths(changes);
  for (const auto& [path, commits] : move.submodules) {
    if (commits.first.empty() && !fs::exists(move.checkout / path / ".git"))
      written.push_back(path + "/.git");
  }
  return files_in_the_way(move.checkout, written, paths_of(changes));
}

void CheckoutMove::carry_out(const Runner& runner, const Workspace& workspace) const {
  const Git git(runner, checkout);
  // Unlike a checkout of single files, this fetches all that a blobless clone lacks at once.
  git.output({"diff", "--shortstat", "--no-renames", "--no-ext-diff", before, after});
  save_state(move_note_path(workspace, source), kMoveVersion, *this);
  replace_files(git, *this);
  replace_submodule_folders(*this);
  if (git.resolve("HEAD") != to) move_head(git, *this);
  git.output({"update-ref", kLastPinRef, pin});
  fs::remove(move_note_path(workspace, source));
}

std::optional<CheckoutMove> CheckoutMove::unfinished(const Runner& runner,
                                                     const Workspace& workspace,
                                                     const PinnedCheckout& checkout) {
  const std::string& source = checkout.name;
  std::optional<CheckoutMove> move =
      load_state_as<CheckoutMove>(move_note_path(workspace, source), kMoveVersion);
  if (!move) return move;
  // The workspace may have been renamed.
  move->checkout = checkout.path;
  const Git git(runner, move->checkout);
  const std::string head = git.resolve("HEAD");
  if (head == move->to || (head == move->from && git.branch() == move->branch)) {
    move->submodules = submodule_changes(git, *move);
    return move;
  }
  runner.remove_all(move_note_path(workspace, source));
  return std::nullopt;
}

}  // namespace jaxstack
