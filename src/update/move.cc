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

// The files that are still as before. Throws if one is neither so nor finished.
Strings files_to_replace(const Trees& trees, const CheckoutMove& move) {
  const std::string now = trees.with_disk(move.before, trees.differences(move.before, move.after));
  const Strings changed = trees.differences(move.before, now);
  Strings pending = trees.differences(now, move.after);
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

void replace_files(const Trees& trees, const CheckoutMove& move) {
  const fs::path staged = move.checkout / kStagedFolder;
  fs::remove_all(staged);
  make_ignored_folder(staged);
  const Strings listed = trees.written_paths(move.before, move.after);
  trees.check_out(move.after, listed, staged / "files");
  const std::set<std::string> kept(listed.begin(), listed.end());
  Strings pending = files_to_replace(trees, move);
  if (const Strings obstacles = obstacles_to(trees, move); !obstacles.empty()) {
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
void replace_submodule_folders(const Trees& trees, const CheckoutMove& move) {
  for (const auto& [path, commits] : trees.submodule_changes(move.from, move.to)) {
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

// On a copy of the index, so that a kill leaves no lock of git's behind.
void move_head(const Trees& trees, const CheckoutMove& move) {
  const History& history = trees.history();
  const fs::path index = history.git().index_file();
  const fs::path copy = index.string() + ".jaxstack";
  trees.move_index(move.from, move.to, copy);
  history.run({"update-index", "-q", "--refresh"}, "", {{"GIT_INDEX_FILE", copy}});
  if (fs::exists(index.string() + ".lock")) {
    throw Error("git is at work in " + move.checkout.string(),
                "when it has finished, run `jaxstack update` again");
  }
  fs::rename(copy, index);
  Strings arguments = {"update-ref", "-m",
                       move.rebased.empty() ? "jaxstack update" : "jaxstack update (rebase)"};
  if (move.rebased.empty()) arguments.emplace_back("--no-deref");
  append(arguments, {"HEAD", move.to, move.from});
  history.run(arguments);
}

}  // namespace

Strings obstacles_to(const Trees& trees, const CheckoutMove& move) {
  Strings written = trees.written_paths(move.before, move.after);
  const Strings replaced = trees.differences(move.before, move.after);
  for (const auto& [path, commits] : trees.submodule_changes(move.from, move.to)) {
    if (commits.first.empty() && !fs::exists(move.checkout / path / ".git"))
      written.push_back(path + "/.git");
  }
  return files_in_the_way(move.checkout, written, replaced);
}

void CheckoutMove::carry_out(const Runner& runner, const Workspace& workspace) const {
  const Trees trees(runner, checkout);
  // Unlike a checkout of single files, this fetches all that a blobless clone lacks at once.
  trees.history().run({"diff", "--shortstat", "--no-renames", "--no-ext-diff", before, after});
  save_state(move_note_path(workspace, source), kMoveVersion, *this);
  replace_files(trees, *this);
  replace_submodule_folders(trees, *this);
  if (trees.history().git().resolve("HEAD") != to) move_head(trees, *this);
  trees.history().run({"update-ref", kLastPinRef, pin});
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
  if (head == move->to || (head == move->from && git.branch() == move->branch)) return move;
  runner.remove_all(move_note_path(workspace, source));
  return std::nullopt;
}

}  // namespace jaxstack
