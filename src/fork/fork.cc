#include "fork/fork.h"

namespace jaxstack {
namespace {

std::string full_ref(const std::string& name) {
  return name.starts_with("refs/") ? name : "refs/heads/" + name;
}

std::string private_ref(const std::string& name) {
  return "refs/jaxstack/fork/" + full_ref(name).substr(std::string_view("refs/").size());
}

}  // namespace

Fork::Fork(const Runner& runner, const fs::path& directory, ForkOptions options)
    : runner_(runner), options_(std::move(options)), history_(runner, directory) {
  const Outcome found = history_.git().query({"rev-parse", "--git-common-dir"});
  if (!found.ok())
    throw usage_error(
        fmt::format("{} is not in a git repository: {}", directory.string(), trim(found.err)),
        "run this in a clone of the fork");
  git_folder_ = resolve_path(directory, trim(found.out));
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

void Fork::check_branch_name(const std::string& name) const {
  if (!name.starts_with('-') &&
      history_.git().query({"check-ref-format", "refs/heads/" + name}).ok())
    return;
  throw usage_error(fmt::format("`{}` cannot be the name of a branch", name), "check the spelling");
}

GitHub Fork::github() const {
  std::optional<RepositoryName> name = RepositoryName::of_url(
      trim(history_.git().query({"config", "remote." + options_.remote + ".url"}).out));
  std::string given =
      options_.repository.empty() ? environment_variable("GH_REPO") : options_.repository;
  if (given.empty() && !name) given = environment_variable("GITHUB_REPOSITORY");
  if (!given.empty()) {
    const std::string host = environment_variable("GH_HOST");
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

void Fork::run_fetch(const std::string& source, const Strings& refspecs) const {
  // An empty map keeps git from also moving, or pruning, the remote-tracking branches.
  Strings arguments = {
      "fetch",     "--quiet", "--no-tags",      "--no-write-fetch-head", "--no-recurse-submodules",
      "--refmap=", "--prune", "--no-prune-tags"};
  if (fs::exists(git_folder_ / "shallow")) {
    runner_.console().note("Fetching the history that this shallow clone lacks");
    arguments.emplace_back("--unshallow");
  }
  arguments.push_back(source);
  append(arguments, refspecs);
  history_.run(arguments);
}

std::map<std::string, std::string> Fork::fetch(const Strings& names) const {
  Strings refspecs;
  Strings listing = {"for-each-ref", "--format=%(refname) %(objectname)"};
  for (const std::string& name : names) {
    if (name.empty() || name.find_first_of("*:^~?[\\ ") != std::string::npos ||
        name.starts_with('-'))
      check_branch_name(name);
    // As a pattern, it is no error for the ref to be absent.
    refspecs.push_back(fmt::format("+{}*:{}*", full_ref(name), private_ref(name)));
    listing.push_back(private_ref(name));
  }
  run_fetch(options_.remote, refspecs);
  Variables by_ref;
  for (const std::string& line : history_.lines(listing))
    by_ref[line.substr(0, line.find(' '))] = line.substr(line.find(' ') + 1);
  std::map<std::string, std::string> commits;
  for (const std::string& name : names) commits[name] = by_ref[private_ref(name)];
  return commits;
}

const std::string& Fork::required(const std::string& commit, const std::string& branch,
                                  const std::string& flag) const {
  if (!commit.empty()) return commit;
  throw usage_error(fmt::format("`{}` has no branch {}", options_.remote, branch),
                    "name the right one with " + flag);
}

std::string Fork::upstream_source(bool may_ask) const {
  if (!options_.upstream.empty()) return options_.upstream;
  if (history_.git().query({"config", "remote.upstream.url"}).ok()) return "upstream";
  if (!may_ask || !options_.uses_github) return "";
  return github().get("").value("parent", Json::object()).value("clone_url", "");
}

std::string Fork::fetch_upstream(const std::string& source) const {
  if (source.empty())
    throw usage_error("cannot tell what this is a fork of",
                      "pass --upstream URL, or add a remote named upstream");
  run_fetch(source, {fmt::format("+refs/heads/{}:refs/jaxstack/upstream", upstream_branch())});
  return history_.git().resolve("refs/jaxstack/upstream");
}

RepositoryName Fork::upstream_name() const {
  const std::string source = upstream_source(false);
  const Outcome url = history_.git().query({"config", "remote." + source + ".url"});
  if (const auto name = RepositoryName::of_url(url.ok() ? trim(url.out) : source)) return *name;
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
  runner_.run_or_throw(history_.git().command(arguments), "cannot push " + names[0],
                       "if somebody pushed meanwhile, run the command again; a token needs the "
                       "right to write contents and workflows");
}

}  // namespace jaxstack
