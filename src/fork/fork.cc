#include "fork/fork.h"

#include "util/shell.h"

namespace jaxstack {
namespace {

std::string full_ref(const std::string& name) {
  return name.starts_with("refs/") ? name : "refs/heads/" + name;
}

std::string host_behind_ssh_alias(const Runner& runner, const Git& git, const std::string& alias) {
  if (lower(alias) == "github.com") return alias;
  std::string ssh = runner.variables().get("GIT_SSH_COMMAND");
  if (ssh.empty()) ssh = trim(git.query({"config", "core.sshCommand"}).out);
  // Of the user's command, only the file of settings is taken. With -G, ssh connects to nothing.
  const Strings words = shell_split(ssh).value_or(Strings());
  Strings argv = {"ssh", "-G"};
  if (const auto flag = std::find(words.begin(), words.end(), "-F"); words.end() - flag > 1)
    append(argv, {"-F", resolve_path(fs::current_path(), flag[1])});
  append(argv, {"--", alias});
  std::string host = alias;
  for (const std::string& line :
       split(runner.variables().find_program("ssh") ? runner.query({argv}).out : "", "\n")) {
    if (line.starts_with("hostname ")) host = line.substr(line.find(' ') + 1);
  }
  // Such a name is no server's, so its settings are somewhere that ssh was not shown.
  if (contains(host, ".") && !matches_any({"github.com[-_]*"}, lower(host))) return host;
  const std::string chosen = runner.variables().get("GH_HOST");
  return chosen.empty() ? "github.com" : chosen;
}

// In a subfolder, git would give some paths from there and others from the top.
Git open_clone(const Runner& runner, const fs::path& directory) {
  const Git here(runner, directory);
  if (const Outcome found = here.query({"rev-parse", "--git-dir"}); !found.ok())
    throw usage_error(
        fmt::format("{} is not in a git repository: {}", directory.string(), trim(found.err)),
        "run this in a clone of the fork");
  const Outcome top = here.query({"rev-parse", "--show-toplevel"});
  const fs::path found = top.ok() ? fs::path(top.out.substr(0, top.out.size() - 1)) : directory;
  // A carry removes its worktree when it ends.
  const bool is_carry =
      found.string().ends_with("/jaxstack/carry") && fs::exists(found / "../../HEAD");
  return here.in(is_carry ? found.parent_path().parent_path() : found).for_planning();
}

// From lines of an id, a tab and a ref.
Variables ids_by_ref(const Strings& lines) {
  Variables ids;
  for (const std::string& line : lines)
    ids[line.substr(line.find('\t') + 1)] = line.substr(0, line.find('\t'));
  return ids;
}

Strings quiet_fetch(const std::string& source, const Strings& more) {
  // An empty map keeps git from also moving, or pruning, the remote-tracking branches.
  Strings arguments = {
      "fetch",        "--quiet",   "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
      "--no-auto-gc", "--refmap=", source};
  append(arguments, more);
  return arguments;
}

Variables fetch_without_refs(const Git& git, const std::string& source, const Strings& refs) {
  Strings listing = {"ls-remote", source};
  append(listing, refs);
  Variables ids = ids_by_ref(git.lines(listing));
  Strings lacking;
  for (const std::string& ref : refs) {
    if (!ids[ref].empty() && git.resolve(ids[ref]).empty()) lacking.push_back(ref);
  }
  if (!lacking.empty()) git.output(quiet_fetch(source, lacking));
  return ids;
}

}  // namespace

Fork::Fork(const Runner& runner, const fs::path& directory, ForkOptions options)
    : runner_(runner),
      options_(std::move(options)),
      git_(open_clone(runner, directory)),
      git_folder_(resolve_path(
          directory, git_.line({"rev-parse", "--path-format=absolute", "--git-common-dir"}))) {
  // A path is meant from where the user is.
  if (std::string& path = options_.upstream; path.starts_with('.') && fs::exists(directory / path))
    path = resolve_path(directory, path);
  for (const std::string& source : {options_.upstream, options_.remote}) {
    if (source.starts_with('-'))
      throw usage_error(fmt::format("`{}` is no remote or URL", source),
                        "check --remote and --upstream");
    if (!source.starts_with("http") || source.find('@') > source.find('/', source.find("//") + 2) ||
        !contains(source, "@"))
      continue;
    throw usage_error("a URL with a password would show in the list of processes",
                      "leave it out, and let git ask: `gh auth setup-git`");
  }
}

std::string Fork::private_ref(const std::string& name) {
  return "refs/jaxstack/fork/" + full_ref(name).substr(std::string_view("refs/").size());
}

void Fork::check_branch_name(const std::string& name) const {
  if (!name.starts_with('-') && git_.query({"check-ref-format", "refs/heads/" + name}).ok()) return;
  throw usage_error(fmt::format("`{}` cannot be the name of a branch", name), "check the spelling");
}

std::optional<RepositoryName> Fork::hosted_name(const std::string& source) const {
  if (source.empty()) return std::nullopt;
  const Outcome remote = git_.query({"config", "remote." + source + ".url"});
  std::string url = remote.ok() ? trim(remote.out) : source;
  // `insteadOf` may spell out a short form, or lead from GitHub's own address to a mirror.
  const std::string expanded = trim(git_.query({"ls-remote", "--get-url", source}).out);
  if (!url.starts_with("http") && RepositoryName::of_url(expanded)) url = expanded;
  std::optional<RepositoryName> name = RepositoryName::of_url(url);
  if (!name) return name;
  const bool is_ssh = !contains(url, "://") || contains(url.substr(0, url.find("://")), "ssh");
  if (is_ssh) name->host = host_behind_ssh_alias(runner_, git_, name->host);
  name->host = lower(name->host);
  if (name->host.ends_with(".github.com")) name->host = "github.com";
  return name;
}

GitHub Fork::github() const {
  std::optional<RepositoryName> name = hosted_name(options_.remote);
  std::string given =
      options_.repository.empty() ? runner_.variables().get("GH_REPO") : options_.repository;
  if (given.empty() && !name) given = runner_.variables().get("GITHUB_REPOSITORY");
  if (!given.empty()) {
    const std::string host = runner_.variables().get("GH_HOST");
    const std::string usual = !host.empty() ? host : name ? name->host : "github.com";
    name = RepositoryName::of_url(split(given, "/").size() == 2
                                      ? fmt::format("https://{}/{}", usual, given)
                                      : "https://" + given);
  }
  if (!name || percent_encode(name->slug(), "/") != name->slug()) {
    throw usage_error(
        fmt::format("cannot tell which repository on GitHub `{}` is", options_.remote),
        "pass --repo OWNER/NAME, or --no-pr to use git alone");
  }
  return {runner_, *name};
}

Variables Fork::fetch_refs(const std::string& source, const Variables& refs, bool may_lack) const {
  const bool is_shallow = fs::exists(git_folder_ / "shallow");
  if (git_.has_scratch_objects()) {
    if (!is_shallow) return fetch_without_refs(git_, source, keys_of(refs));
    throw Error("a dry run cannot fetch the history that this shallow clone lacks",
                "run `git fetch --unshallow` first");
  }
  // The reflogs remember where the trunk was before a rebase.
  Strings fetch = {"-c", "core.logAllRefUpdates=always"};
  append(fetch, quiet_fetch(source, {"--prune", "--no-prune-tags"}));
  if (is_shallow) {
    runner_.console().note("Fetching the history that this shallow clone lacks");
    fetch.emplace_back("--unshallow");
  }
  Strings listing = {"for-each-ref", "--format=%(objectname)%09%(refname)"};
  for (const auto& [ref, kept] : refs) {
    listing.push_back(kept);
    // As a pattern, it is no error for the ref to be absent.
    fetch.push_back(fmt::format("+{0}{2}:{1}{2}", ref, kept, may_lack ? "*" : ""));
  }
  git_.output(fetch);
  Variables listed = ids_by_ref(git_.lines(listing));
  Variables ids;
  for (const auto& [ref, kept] : refs) ids[ref] = listed[kept];
  return ids;
}

std::map<std::string, std::string> Fork::fetch(const Strings& names) const {
  Variables refs;
  for (const std::string& name : names) {
    if (name.empty() || name.find_first_of("*:^~?[\\ ") != std::string::npos ||
        name.starts_with('-'))
      check_branch_name(name);
    refs[full_ref(name)] = private_ref(name);
  }
  const Variables ids = fetch_refs(options_.remote, refs);
  std::map<std::string, std::string> commits;
  for (const std::string& name : names) commits[name] = ids.at(full_ref(name));
  return commits;
}

const std::string& Fork::required(const std::string& commit, const std::string& branch,
                                  const std::string& flag) const {
  if (!commit.empty()) return commit;
  throw usage_error(fmt::format("`{}` has no branch {}", options_.remote, branch),
                    "name the right one with " + flag);
}

bool Fork::fetch_commit(const std::string& id) const {
  if (!git_.resolve(id).empty()) return true;
  return !id.empty() && id.find_first_not_of("0123456789abcdef") == std::string::npos &&
         git_.query(quiet_fetch(options_.remote, {id})).ok();
}

std::string Fork::fetch_upstream_tag(const std::string& name) const {
  const std::string source = upstream_source(false);
  if (source.empty()) return "";
  const std::string ref = "refs/tags/" + name;
  return git_.resolve(fetch_refs(source, {{ref, "refs/jaxstack/upstream-tags/" + name}}).at(ref));
}

std::string Fork::upstream_source(bool may_ask) const {
  if (!options_.upstream.empty()) return options_.upstream;
  if (git_.query({"config", "remote.upstream.url"}).ok()) return "upstream";
  if (!may_ask || !options_.uses_github) return "";
  return github().get("").value("parent", Json::object()).value("clone_url", "");
}

std::string Fork::fetch_upstream(const std::string& source) const {
  if (source.empty())
    throw usage_error("cannot tell what this is a fork of",
                      "pass --upstream URL, or add a remote named upstream");
  const std::string ref = "refs/heads/" + upstream_branch();
  std::string commit = fetch_refs(source, {{ref, "refs/jaxstack/upstream"}}, false).at(ref);
  if (!commit.empty()) return commit;
  throw Error(fmt::format("`{}` has no branch {}", source, upstream_branch()),
              "name the right one with --upstream-branch");
}

RepositoryName Fork::upstream_name() const {
  if (const auto name = hosted_name(upstream_source(false))) return *name;
  const GitHub fork = github();
  const Strings parts =
      split(fork.get("").value("parent", Json::object()).value("full_name", ""), "/");
  if (parts.size() == 2) return {fork.repository().host, parts[0], parts[1]};
  throw usage_error("cannot tell what this is a fork of", "pass --upstream URL");
}

void Fork::push(const std::vector<Update>& updates) const {
  Strings arguments = {
      "push",         "--quiet", "--atomic", "--no-follow-tags", "--recurse-submodules=no",
      options_.remote};
  Strings names;
  for (const Update& update : updates) {
    if (update.from == update.to) continue;
    names.push_back(update.ref);
    append(arguments, {fmt::format("--force-with-lease={}:{}", full_ref(update.ref), update.from),
                       update.to + ":" + full_ref(update.ref)});
  }
  if (names.empty()) return;
  runner_.run_or_throw(git_.command(arguments), "cannot push " + names[0],
                       "if somebody pushed meanwhile, run the command again; a token needs the "
                       "right to write contents and workflows");
}

}  // namespace jaxstack
