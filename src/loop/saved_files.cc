#include "loop/saved_files.h"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <cstring>

#include "sources/source_state.h"
#include "sources/touched.h"
#include "tools/bazel.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

Error out_of_watches(const std::string& limit, const std::string& what) {
  const std::string now = trim(read_file_if_present("/proc/sys/fs/inotify/" + limit).value_or("?"));
  return Error(
      fmt::format("cannot watch {}: your programs use all {} that fs.inotify.{} allows", what, now,
                  limit),
      fmt::format("close an editor that watches large trees, or run `sudo sysctl fs.inotify.{}={}`",
                  limit, limit == "max_user_watches" ? 1'048'576 : 1024));
}

File open_events() {
  File events(inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "inotify");
  if (events.descriptor() >= 0) return events;
  throw errno == EMFILE ? out_of_watches("max_user_instances", "for saves")
                        : file_error("use", "inotify");
}

bool holds_no_sources(const fs::path& folder) {
  static const Strings names = {".git",        ".jaxstack",     kAspectFolder,
                                "__pycache__", ".pytest_cache", ".hypothesis"};
  return contains(names, folder.filename().string()) ||
         access((folder / "pyvenv.cfg").c_str(), F_OK) == 0 ||
         access((folder / "conda-meta").c_str(), F_OK) == 0;
}

}  // namespace

bool is_program_text(const fs::path& file) {
  return is_named_like_source(file) ||
         matches_any({"*.py", "*.sh", "*.bazelrc*", "*/stack.toml", "*/jaxstack.toml"}, file);
}

SavedFiles::SavedFiles(const Runner& runner) : runner_(runner), events_(open_events()) {}

// Null if it is not there, or may not be read.
SavedFiles::Folder* SavedFiles::watch_folder(const fs::path& path) {
  const int number = inotify_add_watch(
      descriptor(), path.c_str(), IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ONLYDIR);
  if (number < 0 && errno == ENOSPC) throw out_of_watches("max_user_watches", path);
  if (number < 0) return nullptr;
  folders_[number].path = path;
  return &folders_[number];
}

// `found` gets the files that are in them already.
void SavedFiles::add_folders(const fs::path& root, std::set<fs::path>* found) {
  const Git git(runner_, root);
  const Strings listed = split(
      git.query({"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"})
          .out,
      std::string_view("\0", 1));
  std::set<fs::path> ignored;
  for (const std::string& path : listed) {
    if (path.ends_with('/')) ignored.insert((root / path).parent_path());
  }
  for (std::vector<fs::path> waiting = {root}; !waiting.empty();) {
    const fs::path path = std::move(waiting.back());
    waiting.pop_back();
    Folder* folder =
        holds_no_sources(path) || ignored.contains(path) ? nullptr : watch_folder(path);
    if (folder == nullptr) continue;
    folder->is_whole = true;
    std::error_code gone;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, gone)) {
      if (!entry.is_symlink(gone) && entry.is_directory(gone)) {
        waiting.push_back(entry.path());
      } else if (found != nullptr) {
        found->insert(entry.path());
      }
    }
  }
}

void SavedFiles::watch_tree(const fs::path& root) {
  if (fs::is_directory(root) && roots_.insert(fs::canonical(root)).second)
    add_folders(fs::canonical(root), nullptr);
}

void SavedFiles::watch_file(const fs::path& file) {
  if (named_.contains(file)) return;
  if (Folder* folder = watch_folder(file.parent_path())) {
    folder->names.insert(file.filename());
    named_.insert(file);
  }
}

// Returns whether there were any.
bool SavedFiles::read_events(std::set<fs::path>& written) {
  alignas(inotify_event) std::array<char, 65536> buffer;  // NOLINT(*-member-init): filled by read
  const ssize_t size = read(descriptor(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
    at += static_cast<ssize_t>(sizeof *event + event->len);
    if ((event->mask & IN_Q_OVERFLOW) != 0) {
      for (const fs::path& root : roots_) add_folders(root, nullptr);
      written.insert(roots_.begin(), roots_.end());
    }
    if ((event->mask & IN_IGNORED) != 0) folders_.erase(event->wd);
    const auto folder = folders_.find(event->wd);
    if (folder == folders_.end() || event->len == 0) continue;
    const fs::path path = folder->second.path / event->name;
    if (!folder->second.is_whole && !folder->second.names.contains(event->name)) continue;
    if ((event->mask & IN_ISDIR) == 0) {
      // A new file is saved when it is closed, but nobody opens a new link.
      if (std::error_code no; (event->mask & IN_CREATE) == 0 || fs::is_symlink(path, no))
        written.insert(path);
    } else if ((event->mask & IN_MOVED_FROM) != 0) {
      written.insert(path);
    } else if ((event->mask & IN_DELETE) == 0 && !holds_no_sources(path) &&
               !Git(runner_, path.parent_path()).query({"check-ignore", "-q", "--", path}).ok()) {
      add_folders(path, &written);
    }
  }
  return size > 0;
}

bool SavedFiles::counts(const fs::path& file, bool is_running) {
  if (roots_.contains(file)) return true;
  // Each build writes these.
  if (is_editors_file(file) ||
      matches_any({kBazelLockFile, ".jax_configure.bazelrc", "bazel-*", "external"},
                  file.filename()))
    return false;
  std::error_code no;
  const bool is_there = fs::is_regular_file(file, no);
  if (!named_.contains(file) && !is_program_text(file)) {
    const Git git(runner_, file.parent_path());
    const bool is_tracked =
        git.query({"--literal-pathspecs", "ls-files", "--error-unmatch", "--", file}).ok();
    if (!is_tracked &&
        (is_running || !is_there || git.query({"check-ignore", "-q", "--", file}).ok()))
      return false;
  }
  if (!is_running) {
    written_in_runs_.clear();
    return true;
  }
  // A command that writes its own sources or data would never come to an end.
  auto& [checksum, runs] = written_in_runs_[file];
  const std::string now = is_there ? crc64_of(File::open(file)) : "gone";
  return std::exchange(checksum, now) != now && (is_program_text(file) || ++runs < 3);
}

Strings SavedFiles::take(bool is_running) {
  std::set<fs::path> written;
  // An editor's steps follow closely. One that has moved the old file away may flush the new one
  // first.
  constexpr int kStepMilliseconds = 5;
  constexpr int kMissingMilliseconds = 200;
  constexpr int kMostRounds = 200;
  pollfd polled = {descriptor(), POLLIN, 0};
  for (int round = 0; read_events(written) && round < kMostRounds; ++round) {
    const bool is_missing = std::any_of(written.begin(), written.end(), [](const fs::path& file) {
      return is_program_text(file) && !is_editors_file(file) && access(file.c_str(), F_OK) != 0;
    });
    poll(&polled, 1, is_missing ? kMissingMilliseconds : kStepMilliseconds);
  }
  // These need no question to git, and one is enough.
  std::vector<fs::path> files(written.begin(), written.end());
  const auto others = std::stable_partition(files.begin(), files.end(), is_program_text);
  Strings saved;
  for (auto file = files.begin(); file != files.end() && (file < others || saved.empty()); ++file) {
    if (counts(*file, is_running)) saved.push_back(relative_inside(*file, fs::current_path()));
  }
  return saved;
}

}  // namespace jaxstack
