#include <set>
#include <utility>

#include "tools/git.h"

namespace jaxstack {
namespace {

// Going file by file needs no more. git's 96 MB would only be more pages to fault in.
constexpr const char* kSmallDeltaCache = "core.deltaBaseCacheLimit=24m";

Variables jaxstack_identity() {
  return {{"GIT_AUTHOR_NAME", "jaxstack"},
          {"GIT_AUTHOR_EMAIL", "jaxstack@invalid"},
          {"GIT_COMMITTER_NAME", "jaxstack"},
          {"GIT_COMMITTER_EMAIL", "jaxstack@invalid"}};
}

// Over thousands of commits, a write for each and page faults take a quarter of git's time.
Variables for_many_commits() {
  return {{"GIT_FLUSH", "0"}, {"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"}};
}

std::string make_commit(const Git& git, const Variables& identity, const std::string& tree,
                        const Strings& parents, const std::string& message) {
  Strings arguments = {"commit-tree", "--no-gpg-sign", tree};
  for (const std::string& parent : parents) append(arguments, {"-p", parent});
  return trim(git.output(arguments, message, identity));
}

// Each line of `ls-tree -z` is "MODE TYPE ID", a tab and a path.
FileVersions parse_tree(std::string_view text) {
  FileVersions files;
  while (!text.empty()) {
    const Strings fields = split(take_until(text, '\t'), " ");
    files.emplace_hint(files.end(), take_until(text, '\0'),
                       FileVersion{fields.at(0), fields.at(2)});
  }
  return files;
}

Strings raw_diff_arguments(const Strings& more) {
  Strings arguments = {"diff-tree",    "-r",         "-z",
                       "--no-renames", "--relative", "--ignore-submodules=none"};
  append(arguments, more);
  return arguments;
}

// Takes ":MODE MODE BLOB BLOB STATUS" and a path off the text, for as long as it starts so.
ChangedFiles take_raw_diff(std::string_view& text) {
  ChangedFiles changes;
  while (text.starts_with(':')) {
    std::string_view fields = take_until(text, '\0').substr(1);
    ChangedFile& change = changes.emplace_back();
    for (std::string* field :
         {&change.before.mode, &change.after.mode, &change.before.blob, &change.after.blob})
      *field = take_until(fields, ' ');
    for (FileVersion* version : {&change.before, &change.after}) {
      if (version->mode == "000000") *version = {};
    }
    change.path = take_until(text, '\0');
  }
  std::ranges::sort(changes, {}, &ChangedFile::path);
  return changes;
}

}  // namespace

Strings ids_without_merges(const std::vector<LoggedCommit>& commits) {
  Strings ids;
  for (const LoggedCommit& commit : commits) {
    if (!commit.is_merge()) ids.push_back(commit.id);
  }
  return ids;
}

Strings paths_of(const ChangedFiles& changes) {
  Strings paths;
  for (const ChangedFile& change : changes) paths.push_back(change.path);
  return paths;
}

std::string Git::resolve(const std::string& name) const {
  if (name.empty()) return "";
  const Outcome outcome =
      query_offline({"rev-parse", "--quiet", "--verify", "--end-of-options", name + "^{commit}"});
  return outcome.ok() ? trim(outcome.out) : "";
}

bool Git::is_ancestor(const std::string& ancestor, const std::string& commit) const {
  return query_offline({"merge-base", "--is-ancestor", "--end-of-options", ancestor, commit}).ok();
}

FileVersions Git::files_at(const std::string& commit, const Strings& paths) const {
  if (paths.empty()) return {};
  Strings arguments = {"--literal-pathspecs", "ls-tree", "-z", commit, "--"};
  append(arguments, paths);
  FileVersions files = parse_tree(query(arguments).out);
  std::erase_if(files, [](const auto& file) {
    return file.second.is_submodule() || file.second.mode == "040000";
  });
  return files;
}

FileVersions Git::all_files(const std::string& commit) const {
  return parse_tree(output({"ls-tree", "-r", "-z", commit}));
}

void Git::read_blobs(const Strings& ids, const std::function<void(std::string&)>& take) const {
  if (ids.empty()) return;
  // For each, git prints a line with its size, its content and a line feed, or "ID missing".
  std::string header, content, missing;
  std::size_t lacking = 0;
  const auto on_out = [&](std::string_view text) {
    while (!text.empty() && missing.empty()) {
      const bool is_header = lacking == 0;
      const std::string_view part =
          text.substr(0, is_header ? std::min(text.find('\n'), text.size()) + 1 : lacking);
      text.remove_prefix(part.size());
      (is_header ? header : content) += part;
      if (!is_header) lacking -= part.size();
      if (contains(header, " ") && header.ends_with('\n')) {
        missing = trim(header);
      } else if (header.ends_with('\n')) {
        lacking = std::stoul(std::exchange(header, "")) + 1;
      } else if (!is_header && lacking == 0) {
        content.pop_back();
        take(content);
        content.clear();
      }
    }
  };
  output({"-c", kSmallDeltaCache, "cat-file", "--buffer", "--batch=%(objectsize)"},
         join(ids, "\n") + "\n", for_many_commits(), on_out);
  if (!missing.empty())
    throw Error("git cannot read a file's content: " + missing,
                "run `git fsck`, or fetch what this clone lacks");
}

Strings Git::describe(const Strings& range) const {
  Strings arguments = {"log", "--format=%h %s (%an)", "--abbrev=12"};
  append(arguments, range);
  return lines(arguments);
}

std::vector<LoggedCommit> Git::log(const Strings& range) const {
  Strings arguments = {"rev-list", "--no-commit-header", "--format=%m%H %P%n>%ae %at%n>%s"};
  append(arguments, range);
  arguments.emplace_back("--");
  const Strings all = split(output(arguments, "", for_many_commits()), "\n");
  std::vector<LoggedCommit> commits;
  for (std::size_t i = 0; i + 2 < all.size(); i += 3) {
    const Strings ids = split(all[i], "<> ");
    commits.push_back({ids[0],
                       {ids.begin() + 1, ids.end()},
                       all[i + 1].substr(1),
                       all[i + 2].substr(1),
                       all[i][0] == '<'});
  }
  return commits;
}

ChangedFiles Git::changes(const std::string& before, const std::string& after) const {
  const std::string text = output(raw_diff_arguments({"--end-of-options", before, after}));
  std::string_view rest = text;
  return take_raw_diff(rest);
}

ChangesByCommit Git::changes_of(const Strings& commits) const {
  const std::string text = output(raw_diff_arguments({"--stdin", "--root", "--always"}),
                                  join(commits, "\n") + "\n", for_many_commits());
  ChangesByCommit all;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string id(take_until(rest, '\0'));
    all[id] = take_raw_diff(rest);
  }
  return all;
}

Variables Git::renames(const std::string& before, const std::string& after) const {
  const Strings fields = records({"diff-tree", "-r", "-z", "-M", "--relative", "--name-status",
                                  "--diff-filter=R", before, after});
  Variables new_paths;
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) new_paths[fields[i + 1]] = fields[i + 2];
  return new_paths;
}

std::string Git::with_files(const std::string& target, const FileVersions& files) const {
  if (files.empty()) return tree_of(target);
  const ScratchIndex index(*this, target);
  index.set(files);
  return index.tree();
}

std::string Git::with_paths(const std::string& target, const std::string& source,
                            const Strings& paths) const {
  const std::set<std::string> wanted(paths.begin(), paths.end());
  FileVersions files;
  for (const ChangedFile& change : changes(target, source)) {
    if (wanted.contains(change.path)) files[change.path] = change.after;
  }
  return with_files(target, files);
}

std::string Git::stand_in(const std::string& tree, const Strings& parents,
                          const std::string& message, const std::string& time) const {
  Variables identity = jaxstack_identity();
  identity["GIT_AUTHOR_DATE"] = identity["GIT_COMMITTER_DATE"] = "@" + time + " +0000";
  return make_commit(*this, identity, tree + "^{tree}", parents, message);
}

MergeResult Git::merge(const std::string& ours, const std::string& theirs) const {
  const Outcome outcome =
      query({"-c", kSmallDeltaCache, "-c", "core.looseCompression=0", "merge-tree", "--write-tree",
             "--name-only", "--no-messages", "-z", ours, theirs},
            for_many_commits());
  const Strings fields = split(outcome.out, {"\0", 1});
  if (outcome.status > 1 || fields.empty()) {
    const bool is_old = contains(outcome.err, "usage:") || contains(outcome.err, "--write-tree");
    throw Error(is_old ? "this git cannot merge without a working tree"
                       : "git cannot merge: " + trim(outcome.err),
                is_old ? "install git 2.38 or later" : "check --trunk, --mirror and --upstream");
  }
  MergeResult result = {fields[0], {fields.begin() + 1, fields.end()}};
  // Some conflicts, as of a renamed folder, are in no one file.
  if (outcome.status == 1 && result.conflicts.empty()) result.conflicts = {"."};
  return result;
}

MergeResult Git::transplant(const std::string& before, const std::string& after,
                            const std::string& onto) const {
  // git before 2.40 cannot be told the merge base, so it is given commits that have that one.
  const std::string base = stand_in(before);
  return merge(stand_in(onto, {base}), stand_in(after, {base}));
}

std::string Git::commit(const std::string& tree, const Strings& parents,
                        const std::string& message) const {
  const bool knows_user =
      query({"var", "GIT_AUTHOR_IDENT"}).ok() && query({"var", "GIT_COMMITTER_IDENT"}).ok();
  return make_commit(*this, knows_user ? Variables() : jaxstack_identity(), tree, parents,
                     message + "\n");
}

std::string Git::commit_like(const std::string& original, const std::string& tree,
                             const std::string& parent, const std::string& message) const {
  std::string text = output(
      {"log", "-1", "--date=raw", "--format=format:%an%n%ae%n%ad%n%cn%n%ce%n%cd%n%B", original});
  Variables identity;
  for (const char* name : {"AUTHOR_NAME", "AUTHOR_EMAIL", "AUTHOR_DATE", "COMMITTER_NAME",
                           "COMMITTER_EMAIL", "COMMITTER_DATE"}) {
    identity[std::string("GIT_") + name] =
        (std::string_view(name).ends_with("DATE") ? "@" : "") + text.substr(0, text.find('\n'));
    text.erase(0, text.find('\n') + 1);
  }
  return make_commit(*this, identity, tree, {parent}, message.empty() ? text : message + "\n");
}

}  // namespace jaxstack
