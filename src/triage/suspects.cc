#include "triage/suspects.h"

#include <span>

#include "install/environment.h"
#include "sources/pin.h"
#include "sources/stack_clone.h"
#include "tools/clone.h"
#include "tools/git.h"
#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr const char* kFlagsFile = "xla/debug_options_flags.cc";

// Ours are blobless, and a checkout is what fetches a commit's files all at once.
fs::path clone_at(const Runner& runner, const std::string& name, const std::string& url,
                  const std::string& commit) {
  fs::path folder = user_cache_folder() / "triage" / name;
  if (!fs::exists(folder))
    clone_all(runner, {{name, url, "", folder, fmt::format("--{}-dir", name)}});
  runner.run_or_throw(Git(runner, folder)
                          .command({"checkout", "--quiet", "--detach",
                                    fetch_commit(runner, name, folder, commit, {url})}),
                      "cannot check out " + commit, "remove " + folder.string());
  return folder;
}

std::vector<RankedCommit> commits_between(const Git& git, const std::string& source,
                                          const std::pair<std::string, std::string>& range) {
  std::vector<RankedCommit> commits;
  for (const std::string& entry :
       split(git.output({"log", "--no-merges", "--no-renames", "--name-only", "--format=%x01%H %s",
                         range.first + ".." + range.second}),
             "\1")) {
    const Strings lines = split(entry, "\n");
    const std::size_t space = lines.at(0).find(' ');
    commits.push_back({source,
                       lines[0].substr(0, space),
                       trim(lines[0].substr(space)),
                       {lines.begin() + 1, lines.end()}});
  }
  return commits;
}

// A default is set by `opts.set_FLAG(...)` or `opts.add_FLAG(...)`, whose value may be on the next
// line.
void note_changed_defaults(const Git& git, const std::pair<std::string, std::string>& range,
                           std::vector<RankedCommit>& commits) {
  for (const std::string& entry :
       split(git.output({"log", "--no-merges", "--no-ext-diff", "--no-color", "-U1",
                         "--format=%x01%H", range.first + ".." + range.second, "--", kFlagsFile}),
             "\1")) {
    const Strings lines = split(entry, "\n");
    const auto commit = std::ranges::find(commits, lines.at(0), &RankedCommit::id);
    std::string flag;
    for (const std::string& line : commit == commits.end() ? Strings() : lines) {
      if (const std::size_t at = line.find("_xla_");
          at != std::string::npos && contains(line, "opts."))
        flag = line.substr(at + 1, line.find('(', at) - at - 1);
      if (!flag.empty() && (line[0] == '+' || line[0] == '-') && !contains(commit->defaults, flag))
        commit->defaults.push_back(flag);
      if (line.ends_with(';') || line[0] == '@') flag.clear();
    }
  }
}

SourceFacts read_source_facts(const Git& git, const std::string& commit, const Clues& clues) {
  const auto grep = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"grep", "--no-color", "--no-line-number"});
    append(arguments,
           {commit, "--", "xla/*.h", "xla/*.cc", ":!*_test.cc", ":!xla/debug_options_flags.*"});
    Strings lines = split(git.query(arguments).out, "\n");
    for (std::string& line : lines) line.erase(0, commit.size() + 1);
    return lines;
  };
  SourceFacts facts;
  for (const std::string& line : grep({"^#include \"xla/"})) {
    const std::string file = stem_of(line.substr(0, line.find(':')));
    const std::string included = stem_of(split(line, "\"").at(1));
    if (included != file && !contains(facts.includes[file], included))
      facts.includes[file].push_back(included);
  }
  for (const Strings& names : {clues.passes, clues.curing_flags, clues.changed_defaults}) {
    for (const std::string& name : names) {
      const bool is_pass = contains(clues.passes, name);
      Strings files = grep({"-lF", "-e", is_pass ? "return \"" + name + "\"" : name + "("});
      if (files.empty() && is_pass) files = grep({"-lF", "-e", "\"" + name + "\""});
      for (std::string& file : files) file = stem_of(file);
      facts.files_of[name] = files;
    }
  }
  return facts;
}

// A prebuilt workspace of our own for the bad release, whose checkouts borrow the clones' objects.
Workspace workspace_for_reverts(const Runner& runner, const JaxRelease& release,
                                const Clones& clones, const CommitSearch& search,
                                const fs::path& root) {
  for (const auto& [source, from, to] :
       {std::tuple("jax", clones.jax, root), {"xla", clones.xla, root / "xla"}}) {
    const std::string failure = "cannot check out " + to.string();
    if (!fs::exists(to / ".git"))
      runner.run_or_throw({{"git", "clone", "--quiet", "--shared", "--no-checkout", from, to}},
                          failure);
    runner.run_or_throw(
        Git(runner, to).command({"reset", "--quiet", "--hard", search.ranges.at(source).second}),
        failure);
  }
  runner.run_or_throw({{"/proc/self/exe", "develop", "--prebuilt", release.version, "--backend",
                        release.backend, "--xla-dir", "xla"},
                       root},
                      "cannot set up the published wheels for a graft");
  Workspace workspace = Workspace::find(root);
  Strings packages = release.packages;
  for (const std::string& file : release.requirement_files)
    append(packages, split(requirements_without_jax(file), "\n"));
  const auto lock = workspace.lock(runner);
  if (!packages.empty()) Environment(runner, workspace).require("triage", packages);
  return workspace;
}

void try_reverts(Verdicts& verdicts, const JaxRelease& release, const Clones& clones,
                 CommitSearch& search) {
  const Runner& runner = verdicts.trials().runner();
  const fs::path root = user_cache_folder() / "triage" /
                        fmt::format("graft-{}-{}-{}", release.version, release.backend,
                                    sha256(clones.jax.string() + clones.xla.string()).substr(0, 8));
  const Workspace workspace = workspace_for_reverts(runner, release, clones, search, root);
  const Build grafted = Build::refreshed(workspace, Goal::refresh);
  const Subject control = {grafted.named("the sources of jax " + release.version)};
  if (verdicts.judge(control) != Judgement::bad)
    throw Error("the fault does not show with the release's own sources: " +
                verdicts.witness(control).describe());
  for (RankedCommit& suspect :
       std::span(search.suspects)
           .first(std::min<std::size_t>(search.suspects.size(),
                                        static_cast<std::size_t>(clones.reverts)))) {
    const bool is_xla = suspect.source == "xla";
    const Git checkout(runner, is_xla ? root / "xla" : root);
    // Tests may have moved on since, and cannot matter.
    Strings arguments = {"diff",       "--binary",        "--no-ext-diff",
                         "--no-color", "--src-prefix=a/", "--dst-prefix=b/",
                         suspect.id,   suspect.id + "^",  "--"};
    append(arguments, suspect.files);
    const fs::path patch = verdicts.trials().place("revert.patch");
    write_file(patch, Git(runner, is_xla ? clones.xla : clones.jax).output(arguments));
    if (!checkout.query({"apply", patch}).ok()) {
      suspect.revert = "its revert conflicts with later commits";
      continue;
    }
    const Subject reverted = {grafted.named("the revert of " + short_commit(suspect.id))};
    const Judgement judgement = verdicts.judge(reverted);
    suspect.is_confirmed =
        judgement == Judgement::good && verdicts.confirm(reverted, Judgement::good, 3);
    suspect.revert = suspect.is_confirmed           ? "confirmed: its revert cures the fault"
                     : judgement == Judgement::skip ? "its revert cannot be tried: " +
                                                          verdicts.witness(reverted).describe(false)
                                                    : "its revert does not cure the fault";
    runner.console().note(fmt::format("{}: {}", short_commit(suspect.id), suspect.revert));
    checkout.output({"apply", "--reverse", patch});
    if (suspect.is_confirmed) break;
  }
  std::ranges::stable_sort(search.suspects, std::greater(), &RankedCommit::is_confirmed);
}

}  // namespace

CommitSearch search_commits(Verdicts& verdicts, const Subject& good, const Subject& bad,
                            const JaxRelease& release, Clones clones, const Clues& clues) {
  constexpr std::size_t kMostSuspects = 10;
  const Runner& runner = verdicts.trials().runner();
  const auto lock = runner.lock(user_cache_folder() / "triage/lock");
  const Recipe recipe = Recipe::built_in().at("jax");
  const auto name_in_git = [&](const Subject& end) {
    const std::string commit = verdicts.witness(end).jax_commit;
    return commit.empty() ? "jax-v" + end.release.substr(0, end.release.find(".post")) : commit;
  };
  if (clones.jax.empty()) clones.jax = clone_at(runner, "jax", recipe.url, name_in_git(bad));
  const Workspace stack = planned_workspace(clones.jax, "jax", {});
  const Git jax(runner, clones.jax);
  const auto pin_at = [&](const std::string& commit) {
    const auto pin = live_pin(
        stack, recipe.source("xla"), [&](const fs::path& file) -> std::optional<std::string> {
          const Outcome shown =
              jax.query({"show", commit + ":" + relative_inside(file, stack.root)});
          return shown.ok() ? std::optional(shown.out) : std::nullopt;
        });
    if (!pin || pin->commit.empty())
      throw Error(fmt::format("jax {} pins no commit of XLA", short_commit(commit)),
                  "name a clone of jax-ml/jax with --jax-dir");
    return *pin;
  };
  CommitSearch search;
  const auto& own = search.ranges["jax"] = {
      fetch_commit(runner, "jax", clones.jax, name_in_git(good), {recipe.url}),
      fetch_commit(runner, "jax", clones.jax, name_in_git(bad), {recipe.url})};
  const Pin pin = pin_at(own.second);
  if (clones.xla.empty()) clones.xla = clone_at(runner, "xla", pin.url, pin.commit);
  const Git xla(runner, clones.xla);
  const auto& pinned = search.ranges["xla"] = {
      fetch_commit(runner, "xla", clones.xla, pin_at(own.first).commit, {pin.url}),
      fetch_commit(runner, "xla", clones.xla, pin.commit, {pin.url})};

  std::vector<RankedCommit> commits = commits_between(xla, "xla", pinned);
  note_changed_defaults(xla, pinned, commits);
  for (RankedCommit& commit : commits_between(jax, "jax", own))
    commits.push_back(std::move(commit));
  search.commits = commits.size();
  search.suspects =
      rank_commits(std::move(commits), clues, read_source_facts(xla, pinned.second, clues));
  search.suspects.resize(std::min(search.suspects.size(), kMostSuspects));
  try {
    if (clones.reverts > 0 && !search.suspects.empty())
      try_reverts(verdicts, release, clones, search);
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    Console::warn(fmt::format("no revert can be tried: {}", error.what()), error.hint());
  }
  if (!search.suspects.empty() && search.suspects[0].is_confirmed) return search;

  Strings bisect = {
      "jaxstack", "bisect", "--good", short_commit(own.first), "--bad", short_commit(own.second),
      "--build",  "jaxlib"};
  for (const std::string& package : release.packages) append(bisect, {"--with", package});
  bisect.emplace_back("--");
  for (const std::string& word : verdicts.trials().settings().argv)
    bisect.push_back(word.size() < 256 && fs::is_regular_file(word) ? fs::absolute(word).string()
                                                                    : word);
  search.bisect = {"mkdir jax && cd jax",
                   fmt::format("jaxstack develop --stack jax --backend {} --ref {}",
                               release.backend, short_commit(own.second)),
                   shell_join(bisect)};
  return search;
}

}  // namespace jaxstack
