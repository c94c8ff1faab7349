#pragma once

#include <map>
#include <set>

#include "process/runner.h"

namespace jaxstack {

// Tells which files the user has saved, by inotify. It watches folders and not files, since many
// editors save by renaming.
class SavedFiles {
 public:
  explicit SavedFiles(const Runner& runner);

  // Readable when there may be news.
  int descriptor() const { return events_.descriptor(); }
  // All below it that git does not ignore, now and later. Quick if it is watched already.
  void watch_tree(const fs::path& root);
  // One file, wherever it is, and whether or not it is there.
  void watch_file(const fs::path& file);
  // Those saved since the last call, as the user would type them, once a save is over. While a
  // command runs, what may be its own output does not count.
  Strings take(bool is_running);

 private:
  struct Folder {
    fs::path path;
    bool is_whole = false;
    std::set<std::string> names = {};  // Those that count, if not all do.
  };

  Folder* watch_folder(const fs::path& path);
  void add_folders(const fs::path& root, std::set<fs::path>* found);
  bool read_events(std::set<fs::path>& written);
  bool counts(const fs::path& file, bool is_running);

  const Runner& runner_;
  File events_;
  std::map<int, Folder> folders_;
  std::set<fs::path> roots_;
  std::set<fs::path> named_;
  // For each file that was written during a run: its checksum, and in how many runs in a row.
  std::map<fs::path, std::pair<std::string, int>> written_in_runs_;
};

// Whether a file is named like one that people write and programs do not: C++, Python, or Bazel's.
bool is_program_text(const fs::path& file);

}  // namespace jaxstack
