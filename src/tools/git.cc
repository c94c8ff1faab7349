#include "tools/git.h"

#include "util/user_file.h"

namespace jaxstack {
namespace {

constexpr std::string_view kNul("\0", 1);

GitEntry git_entry(const std::string& mode, const std::string& id) {
  return mode == "000000" ? "" : mode + " " + id;
}

// What follows the first `fields` space-separated fields.
std::string after_fields(const std::string& line, int fields) {
  std::size_t at = 0;
  for (int i = 0; i < fields; ++i) at = line.find(' ', at) + 1;
  return line.substr(at);
}

}  // namespace

std::string short_commit(const std::string& name) {
  return name.find_first_not_of("0123456789abcdef") == std::string::npos ? name.substr(0, 12)
                                                                         : name;
}

Command Git::command(const Strings& arguments) const {
  // A hook's variables would point git at another repository.
  Command result = {.argv = {"git", "-C", directory_},
                    .env = {{"GIT_DIR", ""}, {"GIT_WORK_TREE", ""}, {"GIT_INDEX_FILE", ""}}};
  append(result.argv, arguments);
  return result;
}

std::string Git::output(const Strings& arguments) const {
  return runner_.query_or_throw(command(arguments), "git cannot read " + directory_.string(),
                                "mend what git reports");
}

std::string Git::resolve(const std::string& name) const {
  if (name.empty()) return "";
  Command lookup =
      command({"rev-parse", "--quiet", "--verify", "--end-of-options", name + "^{commit}"});
  // A blobless clone would otherwise ask its server.
  lookup.env["GIT_NO_LAZY_FETCH"] = "1";
  const Outcome outcome = runner_.query(lookup);
  return outcome.ok() ? trim(outcome.out) : "";
}

bool Git::is_ancestor(const std::string& ancestor, const std::string& commit) const {
  // With --missing, no version of git asks the server of a blobless clone.
  const Outcome outcome = query({"rev-list", "--missing=allow-any", "--max-count=1",
                                 "--end-of-options", ancestor + "^{commit}", "^" + commit, "--"});
  return outcome.ok() && outcome.out.empty();
}

std::map<std::string, GitEntry> Git::entries(const std::string& commit,
                                             const Strings& paths) const {
  std::map<std::string, GitEntry> found;
  if (paths.empty()) return found;
  Strings arguments = {"--literal-pathspecs", "ls-tree", "-z", commit, "--"};
  append(arguments, paths);
  for (const std::string& line : split(query(arguments).out, kNul)) {
    const Strings fields = split(line, " \t");
    if (fields.at(1) == "blob")
      found[line.substr(line.find('\t') + 1)] = git_entry(fields[0], fields.at(2));
  }
  return found;
}

std::string Git::blob(const GitEntry& entry) const {
  return output({"cat-file", "blob", after_fields(entry, 1)});
}

void Git::exclude(const fs::path& path) const {
  const std::string below = relative_inside(path, directory_);
  if (!fs::exists(directory_ / ".git") || below.starts_with('/') ||
      query({"check-ignore", "--quiet", "--no-index", "--", below}).status != 1) {
    return;
  }
  const fs::path file = directory_ / trim(output({"rev-parse", "--git-path", "info/exclude"}));
  const std::string before = read_file_if_present(file).value_or("");
  runner_.perform([&] {
    write_user_file(
        file, fmt::format("{}{}/{}\n", before, before.empty() || before.ends_with('\n') ? "" : "\n",
                          escape_pattern(below)));
  });
}

std::optional<fs::path> Git::top_level() const {
  for (fs::path folder = fs::weakly_canonical(directory_);; folder = folder.parent_path()) {
    if (fs::exists(folder / ".git")) return folder;
    if (folder == folder.root_path()) return std::nullopt;
  }
}

bool Git::tracks_folder() const {
  if (fs::exists(directory_ / ".git")) return true;
  return top_level() && query({"check-ignore", "--quiet", "--no-index", "."}).status == 1;
}

std::map<std::string, GitEntry> Git::unwatched_entries() const {
  std::map<std::string, GitEntry> found;
  for (const std::string& line : split(output({"ls-files", "-v", "--stage", "-z"}), kNul)) {
    if (line.starts_with("H 1") && !line.starts_with("H 160000")) continue;
    const Strings fields = split(line, " \t");
    found[line.substr(line.find('\t') + 1)] = git_entry(fields.at(1), fields.at(2));
  }
  return found;
}

fs::path Git::index_file() const {
  const fs::path top = top_level().value_or(directory_);
  if (!fs::is_regular_file(top / ".git")) return top / ".git/index";
  // A worktree's or a submodule's says "gitdir: FOLDER".
  return top / trim(after_fields(read_file(top / ".git"), 1)) / "index";
}

GitStatus Git::status() const {
  const fs::path below =
      fs::weakly_canonical(directory_).lexically_relative(top_level().value_or(""));
  const std::size_t prefix = below == "." ? 0 : below.string().size() + 1;
  // Without optional locks, git neither writes the user's index nor leaves it locked when killed.
  Strings arguments = {"--no-optional-locks",
                       "status",
                       "--porcelain=v2",
                       "-z",
                       "--branch",
                       "--no-ahead-behind",
                       "--no-renames",
                       "--untracked-files=all",
                       "--ignore-submodules=none"};
  if (prefix > 0) append(arguments, {"--", "."});

  GitStatus status;
  for (const std::string& line : split(output(arguments), kNul)) {
    const Strings fields = split(line, " ");
    if (line.starts_with("# branch.oid ") && fields[2] != "(initial)") status.commit = fields[2];
    if (line.starts_with("# branch.head ") && fields[2] != "(detached)") status.branch = fields[2];
    if (line[0] == '1') {
      status.touched[after_fields(line, 8).substr(prefix)] = git_entry(fields[3], fields[6]);
    } else if (line[0] == 'u') {
      status.touched[after_fields(line, 10).substr(prefix)] = git_entry(fields[4], fields[8]);
    } else if (line[0] == '?') {
      const std::string path = after_fields(line, 1).substr(prefix);
      status.touched.emplace(path.ends_with('/') ? path.substr(0, path.size() - 1) : path, "");
    }
  }
  return status;
}

std::optional<std::map<std::string, std::pair<GitEntry, GitEntry>>> Git::diff(
    const std::string& before, const std::string& after) const {
  const Outcome outcome = query(
      {"diff-tree", "-r", "-z", "--no-renames", "--relative", "--end-of-options", before, after});
  if (!outcome.ok()) return std::nullopt;
  std::map<std::string, std::pair<GitEntry, GitEntry>> files;
  const Strings records = split(outcome.out, kNul);
  for (std::size_t i = 0; i + 1 < records.size(); i += 2) {
    const Strings fields = split(records[i], ": ");
    files[records[i + 1]] = {git_entry(fields.at(0), fields.at(2)),
                             git_entry(fields.at(1), fields.at(3))};
  }
  return files;
}

void Git::init_and_commit(const std::string& message) const {
  const std::string failure = "git could not create the repository";
  runner_.run_or_throw(command({"init", "--quiet"}), failure);
  runner_.run_or_throw(command({"add", "--all", "--force"}), failure);
  Strings commit = {"commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message", message};
  if (!query({"var", "GIT_COMMITTER_IDENT"}).ok()) {
    commit.insert(commit.begin(),
                  {"-c", "user.name=jaxstack", "-c", "user.email=jaxstack@invalid"});
  }
  runner_.run_or_throw(command(commit), failure);
}

}  // namespace jaxstack
