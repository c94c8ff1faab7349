#include "sources/source_state.h"

#include <unistd.h>

#include <future>
#include <set>

#include "sources/touched.h"
#include "tools/git.h"
#include "util/hash.h"
#include "util/json.h"

namespace jaxstack {
namespace {

// A stray core dump or data set must not make `status` slow.
constexpr off_t kLargestHashedFile = 4 << 20;

// Receipts are JSON, which cannot hold a name that is not UTF-8.
std::string storable_name(const std::string& path) {
  const bool ascii = std::all_of(path.begin(), path.end(), [](char c) { return (c & 0x80) == 0; });
  if (ascii) return path;
  const std::string kept = Json::parse(to_text(path));
  return kept == path ? path : kept + "#" + sha256(path).substr(0, 8);
}

SourceState read_source(const Runner& runner, const Source& source, const AnswerCache& cache);

// NOLINTNEXTLINE(misc-no-recursion): as deep as repositories are nested
GitEntry entry_on_disk(const Runner& runner, const fs::path& path) {
  struct stat info {};
  if (lstat(path.c_str(), &info) != 0) return "";
  if (S_ISLNK(info.st_mode)) return "120000 " + git_blob_id(fs::read_symlink(path).string());
  if (S_ISDIR(info.st_mode)) {
    if (!fs::exists(path / ".git")) return "";
    const SourceState nested = read_source(runner, {"", path, {}}, {{}, false});
    std::string summary = nested.left_out;
    for (const auto& [name, change] : nested.changes)
      summary += name + "\n" + change.present + "\n";
    return "160000 " + nested.commit + (summary.empty() ? "" : "+" + sha256(summary));
  }
  if (!S_ISREG(info.st_mode) || info.st_size > kLargestHashedFile ||
      access(path.c_str(), R_OK) != 0) {
    return file_signature(path);
  }
  return ((info.st_mode & S_IXUSR) != 0 ? "100755 " : "100644 ") + git_blob_id(File::open(path));
}

// Listing them takes a fifth as long as `git status`, and the answer depends only on the index.
std::map<std::string, GitEntry> unwatched_files(const Git& git, const Source& source,
                                                const AnswerCache& cache) {
  const std::string index = file_signature(git.index_file());
  if (index.empty()) return git.unwatched_entries();
  const Json entries = cache.get("unwatched-" + sha256(source.path.string()).substr(0, 8), index,
                                 [&] { return git.unwatched_entries(); });
  return entries.get<std::map<std::string, GitEntry>>();
}

void list_files(const Source& source, SourceState& state) {
  fs::recursive_directory_iterator walk(source.path, fs::directory_options::skip_permission_denied);
  for (const fs::directory_entry& entry : walk) {
    const std::string path = entry.path().lexically_relative(source.path);
    const bool is_folder = entry.is_directory();
    if (entry.path().filename() == "__pycache__" || entry.path().filename() == kAspectFolder ||
        matches_any(source.ignore, is_folder ? path + "/" : path)) {
      if (is_folder) walk.disable_recursion_pending();
    } else if (!is_folder) {
      state.changes[storable_name(path)] = {"", file_signature(entry.path())};
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
SourceState read_source(const Runner& runner, const Source& source, const AnswerCache& cache) {
  SourceState state = {source.name, source.path, "", "", {}};
  if (!fs::is_directory(source.path)) return state;
  const Git git(runner, source.path);
  if (!git.tracks_folder()) {
    list_files(source, state);
    return state;
  }
  GitStatus status = git.status();
  std::string left_out;
  for (const auto& [path, entry] : unwatched_files(git, source, cache)) {
    if (status.touched.contains(path) || matches_any(source.ignore, path)) continue;
    const bool is_submodule = entry.starts_with("160000");
    if (!fs::exists(
            fs::symlink_status(is_submodule ? source.path / path / ".git" : source.path / path))) {
      left_out += path + "\n";
    } else if (!is_submodule) {
      status.touched[path] = entry;
    }
  }
  if (!left_out.empty()) state.left_out = sha256(left_out);
  state.commit = status.commit;
  state.branch = status.branch;
  for (const auto& [path, committed] : status.touched) {
    if (matches_any(source.ignore, path) || (committed.empty() && is_editors_file(path))) continue;
    // Bazel's convenience links appear with the first build.
    if (committed.empty() && fs::path(path).filename().string().starts_with("bazel-") &&
        fs::is_symlink(source.path / path)) {
      continue;
    }
    const GitEntry present = entry_on_disk(runner, source.path / path);
    if (present != committed) state.changes[storable_name(path)] = {committed, present};
  }
  return state;
}

}  // namespace

SourceStates read_sources(const Runner& runner, const std::vector<Source>& sources,
                          const AnswerCache& cache) {
  std::vector<std::future<SourceState>> readers;
  readers.reserve(sources.size());
  for (const Source& source : sources) {
    readers.push_back(
        std::async(std::launch::async, [&] { return read_source(runner, source, cache); }));
  }
  SourceStates states;
  for (auto& reader : readers) states.push_back(reader.get());
  return states;
}

std::optional<EntryChanges> changed_entries(const Runner& runner, const Source& source,
                                            const SourceState& before, const SourceState& after) {
  // Each file's entry before and after, from the weakest evidence to the strongest.
  EntryChanges entries;
  for (const SourceState* state : {&before, &after}) {
    for (const auto& [path, change] : state->changes) {
      entries[path] = {change.committed, change.committed};
    }
  }
  if (before.commit != after.commit) {
    try {
      for (const auto& [path, from, to] :
           Git(runner, source.path).changes(before.commit, after.commit)) {
        if (!matches_any(source.ignore, path))
          entries[storable_name(path)] = {from.entry(), to.entry()};
      }
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
      return std::nullopt;
    }
  }
  for (const auto& [path, change] : before.changes) entries[path].first = change.present;
  for (const auto& [path, change] : after.changes) entries[path].second = change.present;
  std::erase_if(entries,
                [](const auto& entry) { return entry.second.first == entry.second.second; });
  return entries;
}

Strings changed_files(const Runner& runner, const Source& source, const SourceState& before,
                      const SourceState& after) {
  const std::optional<EntryChanges> entries = changed_entries(runner, source, before, after);
  if (!entries) return {"its history"};
  Strings files = keys_of(*entries);
  if (before.left_out != after.left_out) files.emplace_back("what is checked out");
  return files;
}

}  // namespace jaxstack
