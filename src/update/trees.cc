#include "update/trees.h"

#include "sources/checkout_files.h"
#include "util/shell.h"

namespace jaxstack {

std::string Trees::run(const Strings& arguments, const Strings& records) const {
  std::string input;
  for (const std::string& record : records) input += record + '\0';
  return trim(history_.run(arguments, input, {{"GIT_INDEX_FILE", scratch_.path() / "index"}}));
}

Strings Trees::differences(const std::string& before, const std::string& after) const {
  return split(history_.run({"diff-tree", "-r", "-z", "--name-only", "--no-renames",
                             "--ignore-submodules", before, after}),
               {"\0", 1});
}

SubmoduleChanges Trees::submodule_changes(const std::string& before,
                                          const std::string& after) const {
  const Strings records = split(history_.run({"diff-tree", "-r", "-z", "--no-renames",
                                              "--ignore-submodules=none", before, after}),
                                {"\0", 1});
  SubmoduleChanges changes;
  for (std::size_t i = 0; i + 1 < records.size(); i += 2) {
    const Strings fields = split(records[i], ": ");
    if (fields.at(0) == "160000") changes[records[i + 1]].first = fields.at(2);
    if (fields.at(1) == "160000") changes[records[i + 1]].second = fields.at(3);
  }
  return changes;
}

Strings Trees::written_paths(const std::string& before, const std::string& after) const {
  return split(history_.run({"diff-tree", "-r", "-z", "--name-only", "--no-renames",
                             "--ignore-submodules", "--diff-filter=d", before, after}),
               {"\0", 1});
}

std::pair<std::string, std::string> Trees::file_trees(const std::string& before,
                                                      const std::string& after) const {
  Strings in_before;
  Strings in_after;
  for (const auto& [path, commits] : submodule_changes(before, after)) {
    if (!commits.first.empty()) in_before.push_back(path);
    if (!commits.second.empty()) in_after.push_back(path);
  }
  const auto without = [&](const std::string& tree, const Strings& paths) {
    if (paths.empty()) return tree;
    run({"read-tree", tree});
    run({"update-index", "--force-remove", "-z", "--stdin"}, paths);
    return run({"write-tree", "--missing-ok"});
  };
  return {without(before, in_before), without(after, in_after)};
}

std::string Trees::with_disk(const std::string& tree, const Strings& paths) const {
  Strings files;
  Strings absent;
  for (const std::string& path : paths)
    (has_checkout_file(checkout_, path) ? files : absent).push_back(path);
  run({"read-tree", tree});
  run({"update-index", "--force-remove", "-z", "--stdin"}, absent);
  run({"update-index", "--add", "--replace", "-z", "--stdin"}, files);
  // A blobless clone would otherwise fetch what it lacks.
  return run({"write-tree", "--missing-ok"});
}

std::string Trees::with_change(const std::string& tree, const FileTree& before,
                               const FileTree& after) const {
  Strings removed;
  Strings entries;
  for (const std::string& path : differing_keys(before, after)) {
    if (!after.contains(path)) {
      removed.push_back(path);
      continue;
    }
    const FileContent& file = after.at(path);
    entries.push_back(fmt::format("{} {}\t{}", file.executable ? "100755" : "100644",
                                  trim(history_.run({"hash-object", "-w", "--stdin"}, file.text)),
                                  path));
  }
  run({"read-tree", tree});
  run({"update-index", "--force-remove", "-z", "--stdin"}, removed);
  run({"update-index", "-z", "--index-info"}, entries);
  return run({"write-tree", "--missing-ok"});
}

void Trees::check_out(const std::string& tree, const Strings& paths, const fs::path& folder) const {
  run({"read-tree", tree});
  run({"checkout-index", "--force", "--prefix=" + folder.string() + "/", "-z", "--stdin"}, paths);
}

void Trees::move_index(const std::string& from, const std::string& to, const fs::path& copy) const {
  const fs::path index = history_.git().index_file();
  fs::copy_file(index, copy, fs::copy_options::overwrite_existing);
  // By this time git knows which entries it cannot trust.
  fs::last_write_time(copy, fs::last_write_time(index));
  fs::remove(copy.string() + ".lock");
  try {
    history_.run({"read-tree", "-m", "-i", from, to}, "", {{"GIT_INDEX_FILE", copy}});
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    throw Error(fmt::format("{} has staged changes that are in the way: {}", checkout_.string(),
                            error.what()),
                fmt::format("commit them, or unstage them with `git -C {} reset`",
                            shell_quote(checkout_.string())));
  }
}

}  // namespace jaxstack
