#include "sources/checkout_files.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "util/hash.h"
#include "util/user_file.h"
#include "workspace/workspace.h"

namespace jaxstack {
namespace {

// The part of the path, from its start, that names a file or a link; "" if none does.
std::string first_file_on(const fs::path& checkout, const std::string& path) {
  fs::path part;
  for (const fs::path& name : fs::path(path)) {
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(checkout / (part /= name), ignored);
    if (!fs::is_directory(status)) return fs::exists(status) ? part : "";
  }
  return "";
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the folders
void remove_empty_tree(const fs::path& folder) {
  if (!fs::is_directory(fs::symlink_status(folder))) return;
  for (const fs::path& entry : list_directory(folder)) remove_empty_tree(entry);
  rmdir(folder.c_str());
}

// Where `write_user_file` puts the new content first.
fs::path staged_for_patch(const fs::path& file) {
  return file.parent_path() / ("." + file.filename().string() + ".jaxstack-tmp");
}

void put_patched_file(const fs::path& checkout, const std::string& path, const FileTree& tree) {
  if (!tree.contains(path)) return remove_checkout_file(checkout, path);
  write_user_file(checkout / path, tree.at(path).text, tree.at(path).executable);
}

// A renamed file must be under its new name before the old one goes.
Strings in_order_of_writing(Strings paths, const FileTree& wanted) {
  std::stable_partition(paths.begin(), paths.end(),
                        [&](const std::string& path) { return wanted.contains(path); });
  return paths;
}

void check_not_edited(const fs::path& checkout, const std::string& path, const FileTree& present) {
  const FileTree now = read_patched_files(checkout, {path});
  if (present.contains(path) ? now.contains(path) && now.at(path) == present.at(path) : now.empty())
    return;
  throw Error((checkout / path).string() + " has just changed", "run the command again");
}

// A write whose new files all exist before the first old one goes. Each waits in the journal's
// folder, under its number, until a rename puts it in place. The folder is in the checkout, so it
// is on the same file system, and it moves with it.
struct PatchJournal {
  Strings written;
  Strings removed;
  Variables digests;  // Of the old files.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PatchJournal, written, removed, digests)

constexpr int kPatchJournalVersion = 1;
constexpr const char* kPatchJournalFolder = ".jaxstack-patching";

fs::path patch_journal_file(const fs::path& checkout) {
  return checkout / kPatchJournalFolder / "journal.json";
}

fs::path waiting_file(const fs::path& checkout, std::size_t number) {
  return checkout / kPatchJournalFolder / std::to_string(number);
}

void refuse_obstacles(const fs::path& checkout, const Strings& written, const Strings& removed) {
  const Strings obstacles = files_in_the_way(checkout, written, removed);
  if (obstacles.empty()) return;
  throw Error(fmt::format("{} has files in the way of a patch's: {}", checkout.string(),
                          summarize(obstacles)),
              "move them out of the checkout, and run the command again");
}

void begin_journal(const fs::path& checkout, const PatchJournal& journal, const FileTree& wanted) {
  const fs::path folder = checkout / kPatchJournalFolder;
  fs::remove_all(folder);
  try {
    make_ignored_folder(folder);
    for (std::size_t i = 0; i < journal.written.size(); ++i) {
      const std::string& path = journal.written[i];
      // For its mode.
      if (journal.digests.contains(path)) fs::copy_file(checkout / path, waiting_file(checkout, i));
      write_user_file(waiting_file(checkout, i), wanted.at(path).text, wanted.at(path).executable);
    }
    write_user_file(patch_journal_file(checkout), state_text(kPatchJournalVersion, journal));
  } catch (...) {
    fs::remove_all(folder);
    throw;
  }
}

void end_journal(const fs::path& checkout) {
  // The journal first, since a missing file counts as one that is in place.
  fs::remove(patch_journal_file(checkout));
  fs::remove_all(checkout / kPatchJournalFolder);
}

// The steps that are still to take.
PatchJournal rest_of(const fs::path& checkout, const PatchJournal& journal) {
  PatchJournal rest;
  for (std::size_t i = 0; i < journal.written.size(); ++i) {
    if (fs::exists(waiting_file(checkout, i))) rest.written.push_back(journal.written[i]);
  }
  for (const std::string& path : journal.removed) {
    if (has_checkout_file(checkout, path)) rest.removed.push_back(path);
  }
  return rest;
}

void follow_journal(const fs::path& checkout, const PatchJournal& journal) {
  const PatchJournal rest = rest_of(checkout, journal);
  for (const Strings& paths : {rest.removed, rest.written}) {
    for (const auto& [path, file] : read_patched_files(checkout, paths)) {
      if (journal.digests.contains(path) && journal.digests.at(path) == sha256(file.text)) continue;
      throw Error(
          (checkout / path).string() + " has been edited since its patching began",
          "move it out of the checkout, and run `jaxstack patches apply` or `revert` again");
    }
  }
  refuse_obstacles(checkout, rest.written, rest.removed);
  for (const std::string& path : journal.removed) remove_checkout_file(checkout, path);
  for (std::size_t i = 0; i < journal.written.size(); ++i) {
    if (fs::exists(waiting_file(checkout, i)))
      place_checkout_file(checkout, journal.written[i], waiting_file(checkout, i));
  }
  end_journal(checkout);
}

}  // namespace

bool has_checkout_file(const fs::path& checkout, const std::string& path) {
  return first_file_on(checkout, path) == path;
}

Strings files_in_the_way(const fs::path& checkout, const Strings& written, const Strings& removed) {
  std::set<std::string> found;
  for (const std::string& path : written) {
    const std::string file = first_file_on(checkout, path);
    if (!file.empty() && file != path) found.insert(file);
    if (!file.empty() || !fs::is_directory(checkout / path)) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(checkout / path)) {
      if (!fs::is_directory(entry.symlink_status()))
        found.insert(entry.path().lexically_relative(checkout));
    }
  }
  for (const std::string& path : removed) found.erase(path);
  return {found.begin(), found.end()};
}

void remove_checkout_file(const fs::path& checkout, const std::string& path) {
  const std::string file = first_file_on(checkout, path);
  if (file == path) fs::remove(checkout / path);
  if (!file.empty() && file != path) return;
  for (fs::path folder = path; !folder.empty(); folder = folder.parent_path()) {
    if (rmdir((checkout / folder).c_str()) != 0 && errno != ENOENT) return;
  }
}

void place_checkout_file(const fs::path& checkout, const std::string& path,
                         const fs::path& staged) {
  const fs::path file = checkout / path;
  fs::create_directories(file.parent_path());
  remove_empty_tree(file);
  fs::rename(staged, file);
}

bool has_unfinished_patching(const fs::path& checkout) {
  return fs::exists(patch_journal_file(checkout));
}

void finish_patching(const Runner& runner, const fs::path& checkout) {
  if (!fs::exists(checkout / kPatchJournalFolder) ||
      runner.skips("finish patching " + checkout.string()))
    return;
  const PatchJournal journal =
      load_state_as<PatchJournal>(patch_journal_file(checkout), kPatchJournalVersion)
          .value_or(PatchJournal());
  const PatchJournal rest = rest_of(checkout, journal);
  // One that had not begun is forgotten, so that edits since then are no obstacle.
  if (rest.written == journal.written && rest.removed == journal.removed)
    return end_journal(checkout);
  follow_journal(checkout, journal);
  runner.done("Finished patching " + checkout.string() + ", which was cut short");
}

FileTree read_patched_files(const fs::path& checkout, const Strings& paths) {
  FileTree tree;
  const fs::path root = fs::canonical(checkout);
  for (const std::string& path : paths) {
    if (fs::weakly_canonical(root / path) != root / path) {
      throw Error(fmt::format("a patch changes {}, which is reached through a symbolic link",
                              (checkout / path).string()),
                  "make the patch name the file itself");
    }
    if (!fs::is_regular_file(root / path)) continue;
    tree[path] = {read_file(root / path), (File::open(root / path).info().st_mode & S_IXUSR) != 0};
  }
  return tree;
}

FileTree read_committed_files(const Git& git, const std::string& tree, const Strings& paths) {
  FileTree files;
  for (const auto& [path, version] : git.files_at(tree, paths))
    files[path] = {git.blob(version.blob), version.mode == "100755"};
  return files;
}

std::string tree_with_change(const Git& git, const std::string& tree, const FileTree& before,
                             const FileTree& after) {
  FileVersions files;
  for (const std::string& path : differing_keys(before, after)) {
    FileVersion& version = files[path];
    if (!after.contains(path)) continue;
    version = {after.at(path).executable ? "100755" : "100644",
               trim(git.output({"hash-object", "-w", "--stdin"}, after.at(path).text))};
  }
  return git.with_files(tree, files);
}

void write_patched_files(const Runner& runner, const fs::path& checkout, const FileTree& present,
                         const FileTree& wanted, bool reuses_names) {
  const Strings paths = differing_keys(present, wanted);
  PatchJournal journal;
  for (const std::string& path : paths) {
    (wanted.contains(path) ? journal.written : journal.removed).push_back(path);
    if (present.contains(path)) journal.digests[path] = sha256(present.at(path).text);
  }
  refuse_obstacles(checkout, journal.written, journal.removed);
  const auto is_folder = [&](const std::string& path) { return fs::is_directory(checkout / path); };
  const bool needs_journal = reuses_names || std::ranges::any_of(journal.written, is_folder) ||
                             !files_in_the_way(checkout, journal.written, {}).empty();
  if (needs_journal && !paths.empty()) {
    return runner.perform("write " + summarize(paths) + " in " + checkout.string(), [&] {
      for (const std::string& path : paths) check_not_edited(checkout, path, present);
      begin_journal(checkout, journal, wanted);
      follow_journal(checkout, journal);
    });
  }
  Strings written;
  try {
    for (const std::string& path : in_order_of_writing(paths, wanted)) {
      if (runner.skips("patch " + (checkout / path).string())) continue;
      check_not_edited(checkout, path, present);
      put_patched_file(checkout, path, wanted);
      written.push_back(path);
    }
  } catch (...) {
    for (const std::string& path : in_order_of_writing(written, present))
      put_patched_file(checkout, path, present);
    throw;
  }
}

void remove_staged_files(const Runner& runner, const fs::path& checkout, const Strings& paths) {
  for (const std::string& path : paths) {
    const fs::path staged = staged_for_patch(checkout / path);
    if (std::error_code ignored; fs::is_regular_file(staged, ignored)) runner.remove_all(staged);
  }
}

}  // namespace jaxstack
