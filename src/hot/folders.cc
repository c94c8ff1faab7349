#include "hot/folders.h"

#include <thread>

#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

void keep_newest(const fs::path& parent, std::size_t count) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_time;
  for (const fs::path& folder : list_directory(parent))
    by_time.emplace(fs::last_write_time(folder), folder);
  for (const auto& entry : by_time) {
    if (count > 0) {
      --count;
    } else if (const auto unused = FileLock::if_free(entry.second / "lock")) {
      fs::remove_all(entry.second);
    }
  }
}

}  // namespace

HotFolders::HotFolders(const Workspace& workspace)
    : root_(workspace.state() / "hot"),
      libraries_(workspace.settings.venv / ".jaxstack-hot" / sha256(root_.string()).substr(0, 12)) {
}

fs::path HotFolders::library(const fs::path& built) const {
  return libraries_ / sha256(built.string()).substr(0, 12);
}

void HotFolders::prune() const {
  constexpr std::size_t kMostObjects = 100;
  constexpr std::size_t kMostLibraries = 16;
  keep_newest(objects(), kMostObjects);
  keep_newest(specimens(), kMostObjects);
  keep_newest(libraries_, kMostLibraries);
  for (const fs::path& left : glob_paths(escape_pattern(libraries_) + "/*/new-*"))
    remove_large_file(left);
}

std::uint64_t HotFolders::remove(const Runner& runner) const {
  runner.perform([&] {
    for (bool told = false; is_in_use(root_); told = true) {
      if (!told) runner.console().note("Waiting for the hot path's work in the background");
      throw_if_interrupted();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  });
  std::uint64_t bytes = 0;
  for (const fs::path& folder : {root_, libraries_}) {
    if (!fs::exists(folder) || runner.skips("remove " + folder.string())) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
      bytes += entry.is_regular_file() ? entry.file_size() : 0;
    fs::remove_all(folder);
  }
  return bytes;
}

}  // namespace jaxstack
