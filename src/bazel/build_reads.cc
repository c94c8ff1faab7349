#include "bazel/build_reads.h"

#include "bazel/outputs.h"
#include "sources/touched.h"
#include "tools/git.h"
#include "util/hash.h"
#include "util/scratch.h"
#include "util/toml_file.h"

namespace jaxstack {
namespace {

// After this line come four fields for each entry, each ended by a zero, since a path may hold any
// other byte. `status` reads thousands of them, for which JSON would be too slow.
constexpr std::string_view kReadsHeader = "jaxstack reads 1\n";

fs::path reads_folder(const Workspace& workspace, const std::string& wheel) {
  return workspace.state() / "reads" / wheel;
}

std::vector<fs::path> newest_first(const fs::path& folder) {
  std::vector<fs::path> files = glob_paths(escape_pattern(folder) + "/*");
  std::sort(files.begin(), files.end(), [](const fs::path& left, const fs::path& right) {
    return fs::last_write_time(left) > fs::last_write_time(right);
  });
  return files;
}

std::string signature_without_following(const std::string& path, struct stat& info) {
  if (lstat(path.c_str(), &info) != 0) return "";
  return fmt::format("{}:{}:{}", info.st_ino, info.st_size, change_time(info));
}

// Starts with "=" for a plain file.
std::string state_of_file(const std::string& path, const struct stat& info) {
  // A toolchain has gigabytes of libraries.
  constexpr off_t kLargestHashed = 4 << 20;
  if (S_ISLNK(info.st_mode)) return "link " + fs::read_symlink(path).string();
  if (!S_ISREG(info.st_mode)) return "no file";
  const char* start = (info.st_mode & S_IXUSR) != 0 ? "=x" : "=";
  if (info.st_size > kLargestHashed || access(path.c_str(), R_OK) != 0)
    return fmt::format("{}{}:{}.{}", start, info.st_size, info.st_mtim.tv_sec,
                       info.st_mtim.tv_nsec);
  return start + sha256_of(File::open(path)).substr(0, 24);
}

// Separated by slashes. An editor's files and a program's logs must not make a wheel stale.
std::string names_that_count(const std::string& folder, const std::string& endings) {
  Strings names;
  for (const fs::path& entry : list_directory(folder)) {
    const std::string name = entry.filename();
    const std::string ending = entry.extension();
    if (!name.starts_with('.') &&
        ((!ending.empty() && contains(endings, ending + "/")) || is_named_like_source(name)))
      names.push_back(name);
  }
  return join(names, "/");
}

std::string digest_of_variable(const std::string& name, const Variables& shell) {
  return shell.contains(name) ? sha256(shell.at(name)).substr(0, 8) : "";
}

}  // namespace

std::optional<BuildReads> BuildReads::parse(std::string_view text) {
  if (!text.starts_with(kReadsHeader) || !text.ends_with('\n')) return std::nullopt;
  text.remove_prefix(kReadsHeader.size());
  BuildReads reads;
  while (text.size() > 1) {
    const std::string_view key = take_until(text, '\0');
    if (key.empty()) return std::nullopt;
    Entry entry;
    for (std::string* field : {&entry.signature, &entry.state, &entry.endings})
      *field = take_until(text, '\0');
    reads.entries_.emplace_hint(reads.entries_.end(), Key(static_cast<Kind>(key[0]), key.substr(1)),
                                std::move(entry));
  }
  return text == "\n" ? std::optional(std::move(reads)) : std::nullopt;
}

std::string BuildReads::text() const {
  std::string text(kReadsHeader);
  for (const auto& [key, entry] : entries_) {
    text += static_cast<char>(key.first);
    for (const std::string* field : {&key.second, &entry.signature, &entry.state, &entry.endings})
      text.append(*field).push_back(0);
  }
  return text + "\n";
}

std::optional<BuildReads> BuildReads::load(const Workspace& workspace, const std::string& wheel,
                                           const std::string& id) {
  if (!is_plain_name(id)) return std::nullopt;
  return parse(read_file_if_present(reads_folder(workspace, wheel) / id).value_or(""));
}

BuildReads BuildReads::latest(const Workspace& workspace, const std::string& wheel) {
  const std::vector<fs::path> files = newest_first(reads_folder(workspace, wheel));
  return files.empty() ? BuildReads() : parse(read_file(files[0])).value_or(BuildReads());
}

void BuildReads::save(const Workspace& workspace, const std::string& wheel) const {
  constexpr std::size_t kKept = 32;
  write_file(reads_folder(workspace, wheel) / id(), text());
  const std::vector<fs::path> files = newest_first(reads_folder(workspace, wheel));
  for (std::size_t i = kKept; i < files.size(); ++i) fs::remove(files[i]);
}

std::string BuildReads::id() const {
  Sha256 hash;
  for (const auto& [key, entry] : entries_)
    hash.update(fmt::format("{}{}\n{}\n", static_cast<char>(key.first), key.second, entry.state));
  return hash.finish().substr(0, 16);
}

BuildReads::Entry BuildReads::entry_now(const Key& key, const Entry& before) {
  struct stat info {};
  Entry entry = {signature_without_following(key.second, info), "", before.endings};
  if (entry.signature == before.signature) return before;
  if (entry.signature.empty()) return entry;
  entry.state = key.first == Kind::folder ? names_that_count(key.second, entry.endings)
                                          : state_of_file(key.second, info);
  return entry;
}

void BuildReads::add_file(Kind kind, const std::string& path, const BuildReads& earlier) {
  const Key key(kind, path);
  const auto before = earlier.entries_.find(key);
  entries_[key] = entry_now(key, before == earlier.entries_.end() ? Entry() : before->second);
}

void BuildReads::add_folder(const std::string& path, const std::set<std::string>& endings) {
  const Key key(Kind::folder, path);
  entries_[key] = entry_now(key, {"", "", join({endings.begin(), endings.end()}, "/") + "/"});
}

void BuildReads::add_variable(const std::string& name, const Variables& shell) {
  entries_[{Kind::variable, name}] = {"", digest_of_variable(name, shell)};
}

Strings BuildReads::names_of(Kind kind) const {
  Strings names;
  for (const auto& entry : entries_) {
    if (entry.first.first == kind) names.push_back(entry.first.second);
  }
  return names;
}

std::vector<fs::path> BuildReads::written_after(std::int64_t time) const {
  std::vector<fs::path> files;
  for (const auto& entry : entries_) {
    const auto& [kind, path] = entry.first;
    // An installer's new link to a file changes only its change time.
    struct stat info {};
    if (kind != Kind::folder && kind != Kind::variable && lstat(path.c_str(), &info) == 0 &&
        change_time(info) >= modification_time(info) && modification_time(info) > time)
      files.emplace_back(path);
  }
  return files;
}

std::vector<BuildReads::Change> BuildReads::changes(const Variables* shell) const {
  std::vector<Change> changes;
  for (const auto& [key, before] : entries_) {
    const auto& [kind, name] = key;
    if (kind == Kind::variable) {
      if (shell != nullptr && digest_of_variable(name, *shell) != before.state)
        changes.push_back({kind, name});
      continue;
    }
    const std::string state = entry_now(key, before).state;
    if (state == before.state) continue;
    if (kind != Kind::folder) {
      changes.push_back({kind, name, state.starts_with('=') && before.state.starts_with('=')});
      continue;
    }
    // A file that has gone has an entry of its own if it was read.
    const Strings listed = split(before.state, "/");
    const std::set<std::string> known(listed.begin(), listed.end());
    for (const std::string& file : split(state, "/")) {
      if (!known.contains(file)) changes.push_back({kind, fs::path(name) / file});
    }
  }
  return changes;
}

BuildReads BuildReads::renewed(const Variables& shell) const {
  BuildReads reads = *this;
  for (auto& [key, entry] : reads.entries_) {
    entry = key.first == Kind::variable ? Entry{"", digest_of_variable(key.second, shell)}
                                        : entry_now(key, entry);
  }
  return reads;
}

Variables shell_variables(const Workspace& workspace) {
  Variables variables = workspace.settings.variables.all();
  Strings folders = split(variables["PATH"], ":");
  std::erase(folders, (workspace.settings.venv / "bin").string());
  variables["PATH"] = join(folders, ":");
  return variables;
}

SourceCoverage::SourceCoverage(const Runner& runner, std::vector<Source> sources)
    : runner_(runner), sources_(std::move(sources)) {
  for (Source& source : sources_) source.path = fs::weakly_canonical(source.path) / "";
}

const Source* SourceCoverage::source_of(const std::string& path) const {
  const Source* innermost = nullptr;
  for (const Source& source : sources_) {
    if (path.starts_with(source.path.native()) &&
        (innermost == nullptr || innermost->path.native().size() < source.path.native().size()))
      innermost = &source;
  }
  return innermost;
}

bool SourceCoverage::is_declared_idle(const std::string& path) const {
  const Source* source = source_of(path);
  return source != nullptr &&
         matches_any(source->ignore, path.substr(source->path.native().size()));
}

Strings SourceCoverage::uncovered(const Strings& paths) const {
  Strings found;
  std::map<const Source*, std::string> questions;
  std::map<fs::path, bool> is_repository;
  for (const std::string& path : paths) {
    const Source* source = source_of(path);
    // git answers for no path in a submodule, or beyond a link.
    bool is_apart = source == nullptr || is_declared_idle(path);
    for (fs::path folder = fs::path(path).parent_path();
         !is_apart && folder.native().size() >= source->path.native().size();
         folder = folder.parent_path()) {
      const auto [known, is_new] = is_repository.try_emplace(folder);
      if (is_new) known->second = fs::is_symlink(folder) || fs::exists(folder / ".git");
      is_apart = known->second;
    }
    if (is_apart) {
      found.push_back(path);
    } else {
      questions[source].append("./" + path.substr(source->path.native().size())).push_back(0);
    }
  }
  for (const auto& [source, question] : questions) {
    const Git git(runner_, source->path);
    // Outside git, a state lists every file.
    if (!git.tracks_folder()) continue;
    const ScratchFolder scratch;
    Command command = git.command({"check-ignore", "-z", "--stdin"});
    write_file(command.in = scratch.path() / "paths", question);
    const Outcome outcome = runner_.query(command);
    // It ends with 1 if it ignores none.
    for (const std::string& path : split(outcome.status > 1 ? question : outcome.out, {"\0", 1}))
      found.push_back(source->path / path.substr(2));
  }
  return found;
}

}  // namespace jaxstack
