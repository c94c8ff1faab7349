#include "sources/touched.h"

#include <dirent.h>
#include <fcntl.h>

#include <future>
#include <map>
#include <memory>
#include <set>

#include "tools/bazel.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// XLA's largest folder has half as many. A larger one that git ignores, or that a link leads to,
// is a data set or another project's output.
constexpr std::size_t kMostForeignEntries = 20'000;
constexpr std::size_t kMostArguments = 500;

// Lists the entries of one source whose change time is in the span. Paths are from its root.
class TouchedWalk {
 public:
  TouchedWalk(const Runner& runner, const Source& source, std::int64_t since, std::int64_t until)
      : runner_(runner), source_(source), since_(since), until_(until) {}

  Touched run() {
    for (const Folder& top : read_folder({})) {
      std::vector<Folder> waiting = {top};
      bool may_be_foreign = true;
      for (entries_ = 0; !waiting.empty();) {
        const Folder folder = std::move(waiting.back());
        waiting.pop_back();
        if (entries_ > kMostForeignEntries) {
          if (std::exchange(may_be_foreign, false) && !ignored_by_git({top.name_for_git()}).empty())
            break;
          if (!folder.link.empty()) continue;
        }
        for (Folder& inner : read_folder(folder)) waiting.push_back(std::move(inner));
      }
    }
    return what_counts();
  }

 private:
  struct Folder {
    std::string path;  // With its slash.
    std::string link;  // The first link on the way to it, if there is one.

    // git refuses a path that goes beyond a link.
    const std::string& name_for_git() const { return link.empty() ? path : link; }
  };

  bool is_in_span(const struct stat& info) const {
    return change_time(info) > since_ && change_time(info) <= until_;
  }

  // A later pattern may take a part of an ignored folder back.
  bool is_wholly_ignored(const std::string& folder) const {
    const auto reaches_in = [&](const std::string& pattern) {
      if (!pattern.starts_with('!')) return false;
      const std::string fixed = pattern.substr(1, pattern.find_first_of("*?[") - 1);
      return fixed.starts_with(folder) || folder.starts_with(fixed);
    };
    return matches_any(source_.ignore, folder) &&
           std::none_of(source_.ignore.begin(), source_.ignore.end(), reaches_in);
  }

  // Notes what was touched in it, and returns the folders in it.
  std::vector<Folder> read_folder(const Folder& folder) {
    std::vector<Folder> inner;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir((source_.path / folder.path).c_str()),
                                                      closedir);
    struct stat info {};
    if (!listing || fstat(dirfd(listing.get()), &info) != 0 ||
        !seen_.emplace(info.st_dev, info.st_ino).second)
      return inner;
    if (is_in_span(info)) folders_.insert("./" + folder.name_for_git());
    bool is_environment = false;
    while (const dirent* entry = readdir(listing.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == ".." || name == ".git" || name == "__pycache__" ||
          name == kAspectFolder || name == kBazelLockFile)
        continue;
      ++entries_;
      is_environment = is_environment || name == "pyvenv.cfg" || name == "conda-meta";
      const bool is_folder = entry->d_type == DT_DIR;
      if (!is_folder &&
          fstatat(dirfd(listing.get()), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        continue;
      const bool is_link = !is_folder && S_ISLNK(info.st_mode);
      if (is_link && (name.starts_with("bazel-") || name == "external")) continue;
      bool is_touched = !is_folder && !S_ISDIR(info.st_mode) && is_in_span(info);
      if (is_link && fstatat(dirfd(listing.get()), entry->d_name, &info, 0) == 0)
        is_touched = is_touched || (S_ISREG(info.st_mode) && is_in_span(info));
      if (is_touched) {
        const std::string path = folder.path + entry->d_name;
        files_[path] = folder.link.empty() ? path : folder.link;
      }
      if (!is_folder && !S_ISDIR(info.st_mode)) continue;
      const std::string path = folder.path + entry->d_name;
      if (is_wholly_ignored(path + "/") || (is_link && leads_into_source(path))) continue;
      inner.push_back({path + "/", is_link && folder.link.empty() ? path : folder.link});
    }
    if (is_environment && !folder.path.empty()) leave_out_installed(inner);
    return inner;
  }

  // Whether the walk gets to the link's folder under its own name, by which git judges its files.
  bool leads_into_source(const std::string& link) const {
    std::error_code broken;
    const std::string below = relative_inside(fs::canonical(source_.path / link, broken),
                                              fs::weakly_canonical(source_.path));
    return !broken && !below.starts_with('/') && !matches_any(source_.ignore, below + "/");
  }

  void leave_out_installed(std::vector<Folder>& folders) {
    std::set<std::string> names;
    for (const Folder& folder : folders) names.insert(folder.name_for_git());
    const std::set<std::string> ignored = ignored_by_git(names);
    std::erase_if(folders,
                  [&](const Folder& folder) { return ignored.contains(folder.name_for_git()); });
  }

  // In doubt, none is.
  std::set<std::string> ignored_by_git(const std::set<std::string>& paths) const {
    const Git git(runner_, source_.path);
    std::set<std::string> ignored;
    if (paths.empty() || interrupted() || !git.tracks_folder()) return ignored;
    for (auto path = paths.begin(); path != paths.end();) {
      Strings arguments = {"-c", "core.quotePath=false", "check-ignore", "--"};
      while (path != paths.end() && arguments.size() < kMostArguments) arguments.push_back(*path++);
      for (std::string& line : split(git.query(arguments).out, "\n"))
        ignored.insert(std::move(line));
    }
    return ignored;
  }

  Touched what_counts() {
    std::erase_if(files_, [&](const auto& file) {
      return matches_any(source_.ignore, file.first) || is_editors_file(file.first);
    });
    std::set<std::string> names = folders_;
    for (const auto& [path, name] : files_) {
      if (!is_named_like_source(path)) names.insert(name);
    }
    const std::set<std::string> ignored = ignored_by_git(names);
    for (const auto& [path, name] : files_) {
      if (is_named_like_source(path) || !ignored.contains(name))
        touched_.files.push_back(source_.path / path);
    }
    touched_.has_folders =
        !std::includes(ignored.begin(), ignored.end(), folders_.begin(), folders_.end());
    return std::move(touched_);
  }

  const Runner& runner_;
  const Source& source_;
  std::int64_t since_;
  std::int64_t until_;
  std::size_t entries_ = 0;
  std::set<std::pair<dev_t, ino_t>> seen_;
  std::map<std::string, std::string> files_;  // Each with the name that git is asked about.
  std::set<std::string> folders_;             // By that name.
  Touched touched_;
};

}  // namespace

Touched find_touched(const Runner& runner, const std::vector<Source>& sources, std::int64_t since,
                     std::int64_t until) {
  std::vector<std::future<Touched>> walks;
  walks.reserve(sources.size());
  for (const Source& source : sources) {
    walks.push_back(std::async(std::launch::async, [&, since, until] {
      return TouchedWalk(runner, source, since, until).run();
    }));
  }
  Touched all;
  for (std::future<Touched>& walk : walks) {
    const Touched one = walk.get();
    all.files.insert(all.files.end(), one.files.begin(), one.files.end());
    all.has_folders = all.has_folders || one.has_folders;
  }
  return all;
}

bool is_named_like_source(const std::string& path) {
  static const Strings endings = {".c",   ".cc",  ".cpp", ".cxx", ".cu", ".cuh", ".h",    ".hh",
                                  ".hip", ".hpp", ".inc", ".def", ".S",  ".td",  ".proto"};
  return contains(endings, fs::path(path).extension().string()) || is_bazel_file(path);
}

bool is_editors_file(const fs::path& file) {
  static const Strings names = {"*~",  ".*.sw[a-p]",    ".*.swx",           "4913",       ".#*",
                                "#*#", "*___jb_???___", ".goutputstream-*", ".*.kate-swp"};
  return matches_any(names, file.filename());
}

bool is_bazel_file(const fs::path& file) {
  return matches_any({"BUILD", "*.BUILD", "*.bazel", "*.bzl", "WORKSPACE", ".bazelrc"},
                     file.filename());
}

}  // namespace jaxstack
