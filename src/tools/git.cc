#include "tools/git.h"

#include "util/user_file.h"

namespace jaxstack {
namespace {

GitEntry git_entry(const std::string& mode, const std::string& id) {
  return mode == "000000" ? "" : mode + " " + id;
}

// What follows the first `fields` space-separated fields.
std::string after_fields(const std::string& line, int fields) {
  std::size_t at = 0;
  for (int i = 0; i < fields; ++i) at = line.find(' ', at) + 1;
  return line.substr(at);
}

// By an index's time, git knows which of its entries it cannot trust.
void copy_index(const fs::path& from, const fs::path& to) {
  fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  fs::last_write_time(to, fs::last_write_time(from));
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

Git Git::for_planning() const {
  Git git = *this;
  if (!runner_.dry_run()) return git;
  git.objects_ = std::make_shared<ScratchFolder>();
  const fs::path own = fs::absolute(directory_ / line({"rev-parse", "--git-path", "objects"}));
  write_file(git.objects_->path() / "info/alternates", own.string() + "\n");
  return git;
}

Git Git::in(fs::path directory) const {
  Git git = *this;
  git.directory_ = std::move(directory);
  return git;
}

Command Git::query_command(const Strings& arguments, const Variables& env) const {
  Command result = command(arguments);
  if (objects_) result.env["GIT_OBJECT_DIRECTORY"] = objects_->path();
  for (const auto& [name, value] : env) result.env[name] = value;
  return result;
}

Outcome Git::query(const Strings& arguments, const Variables& env) const {
  return runner_.query(query_command(arguments, env));
}

Outcome Git::query_offline(const Strings& arguments) const {
  // Not every git knows the first.
  return query(arguments, {{"GIT_NO_LAZY_FETCH", "1"}, {"GIT_ALLOW_PROTOCOL", "none"}});
}

std::string Git::output(const Strings& arguments, const std::string& input, const Variables& env,
                        const LineHandler& on_out) const {
  // The user's settings must not change what is parsed here.
  Strings all = {"-c", "core.quotePath=false",
                 "-c", "log.showSignature=false",
                 "-c", "color.ui=never",
                 "-c", "i18n.logOutputEncoding=UTF-8",
                 "-c", "i18n.commitEncoding=UTF-8",
                 "-c", "maintenance.auto=false"};
  append(all, arguments);
  Command command = query_command(all, env);
  std::optional<ScratchFolder> scratch;
  if (!input.empty()) write_file(command.in = scratch.emplace().path() / "input", input);
  const std::string& verb = *std::ranges::find_if(arguments, [](const std::string& word) {
    return !word.starts_with('-') && !contains(word, "=");
  });
  return runner_.query_or_throw(command,
                                fmt::format("git {} failed in {}", verb, directory_.string()),
                                "mend what git reports, then run the command again", on_out);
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
  const fs::path file = directory_ / line({"rev-parse", "--git-path", "info/exclude"});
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
  for (const std::string& line : records({"ls-files", "-v", "--stage", "-z"})) {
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
  for (const std::string& line : records(arguments)) {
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

ScratchIndex::ScratchIndex(Git git, const std::string& tree) : git_(std::move(git)) {
  run({"read-tree", "--no-sparse-checkout", tree});
}

ScratchIndex::ScratchIndex(Git git) : git_(std::move(git)) {
  copy_index(git_.index_file(), file());
}

std::string ScratchIndex::run(const Strings& arguments, const Strings& records) const {
  std::string input;
  for (const std::string& record : records) (input += record) += '\0';
  return git_.output(arguments, input, {{"GIT_INDEX_FILE", file()}});
}

void ScratchIndex::set(const FileVersions& files) const {
  Strings removed;
  Strings entries;
  std::optional<std::string> prefix;  // --index-info takes paths from the top.
  for (const auto& [path, version] : files) {
    if (version.mode.empty()) {
      removed.push_back(path);
      continue;
    }
    if (!prefix) prefix = git_.prefix();
    entries.push_back(fmt::format("{}\t{}{}", version.entry(), *prefix, path));
  }
  if (!removed.empty()) run({"update-index", "--force-remove", "-z", "--stdin"}, removed);
  if (!entries.empty()) run({"update-index", "-z", "--index-info"}, entries);
}

void ScratchIndex::replace_the_users() const {
  const std::string index = git_.index_file();
  copy_index(file(), index + ".jaxstack");
  fs::rename(index + ".jaxstack", index);
}

}  // namespace jaxstack
