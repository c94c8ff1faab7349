#include "cli/fork_options.h"
#include "fork/auto_merge.h"
#include "fork/fork_status.h"
#include "fork/send.h"
#include "fork/sync.h"
#include "fork/workflows.h"

namespace jaxstack {
namespace {

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string title_prefix(const Invocation& call) {
  return call.has("--title-prefix") ? call.one("--title-prefix") : SendRequest().title_prefix;
}

Json undone_json(const SyncResult& result) {
  Json commits = Json::array();
  for (const UndoneCommit& each : result.undone) {
    commits.push_back({{"commit", each.commit.id},
                       {"subject", each.commit.subject},
                       {"files", each.files},
                       {"wholly", each.is_whole}});
  }
  return commits;
}

Exit fork_sync(const Invocation& call, const Fork& fork) {
  const std::string branch = call.has("--branch") ? call.one("--branch") : "ci-upstream-sync";
  if (call.has("--wait") && !call.has("--auto-merge"))
    throw usage_error("--wait is for --auto-merge", "give both, or neither");
  const int wait = call.count("--wait", 0, 0);
  const SyncResult result = sync_fork(fork, branch);
  if (call.has("--json")) {
    Console::result(to_text({{"new_commits", result.new_commits},
                             {"branch", branch},
                             {"commit", or_null(result.commit)},
                             {"conflicts", result.conflicts},
                             {"undone", undone_json(result)},
                             {"pull_request", or_null(result.pull_request)}}));
  } else if (result.new_commits == 0) {
    Console::result(fork.options().trunk + " has all of upstream.");
  } else {
    call.runner().result(trim(fmt::format("{}: {} commits from upstream. {}", branch,
                                          result.new_commits, result.pull_request)));
  }
  if (!result.undone.empty()) {
    Console::warn(
        "this sync undoes commits of the fork:\n  " + join(result.describe_undone(), "\n  "),
        "to keep one, cherry-pick it onto " + branch);
  }
  if (result.conflicts.empty()) {
    if (call.has("--auto-merge") && result.pull_number != 0) merge_when_checked(fork, result, wait);
    return Exit::done;
  }
  throw Error("these files conflict, with the downstream commits that touch them:\n  " +
                  join(result.describe_conflicts(), "\n  "),
              "resolve them so:\n    " + join(result.resolution, "\n    "));
}

Exit fork_upstream(const Invocation& call, const Fork& fork) {
  SendRequest request = {call.one("branch"), call.count("--pr", 0), title_prefix(call),
                         call.one("--from")};
  if (call.has("branch") && call.has("--pr"))
    throw usage_error("a branch and --pr were both given", "give one");
  if (!call.has("branch") && !call.has("--pr")) {
    request.pull_request =
        pull_request_of_event(call.runner().variables().get("GITHUB_EVENT_PATH"),
                              call.has("--label") ? call.one("--label") : "open-upstream");
    if (request.pull_request == 0) {
      call.runner().console().note("This event is about another label.");
      return Exit::done;
    }
  }
  const SendResult result = send_upstream(fork, request);
  const Replay& replay = result.replay;
  const bool sent = replay.problem.empty();
  Json commits = Json::array();
  Strings listing;
  for (const LoggedCommit& commit : result.commits) {
    commits.push_back({{"commit", commit.id}, {"subject", commit.subject}});
    listing.push_back("  " + commit.summary());
  }
  if (call.has("--json")) {
    Console::result(to_text({{"branch", result.branch},
                             {"commits", commits},
                             {"commit", or_null(sent ? replay.tip : "")},
                             {"notes", replay.notes},
                             {"link", or_null(result.link)},
                             {"problem", or_null(replay.problem)},
                             {"evidence", replay.evidence}}));
  }
  if (!sent)
    throw Error(
        fmt::format("nothing was pushed. {}\n  {}", replay.problem, join(replay.evidence, "\n  ")),
        result.needs_from ? "pass --from REV with the last commit that is not the branch's own"
                          : "mend the branch, then run the command again");
  call.runner().console().note(fmt::format("{} {} these commits for upstream:\n{}", result.branch,
                                           call.runner().obtain("would have", [] { return "has"; }),
                                           join(listing, "\n")));
  for (const std::string& note : replay.notes) call.runner().console().note(note);
  if (!call.has("--json")) call.runner().result(trim(result.branch + "\n" + result.link));
  return Exit::done;
}

// The lines below a commit: what upstream did with it, and what it still lacks.
Strings describe_remains(const Json& commit, bool with_text) {
  Strings lines;
  if (commit.contains("reverted_by"))
    lines.push_back(
        fmt::format("    upstream reverted it in {:.12}", commit.value("reverted_by", "")));
  if (commit.contains("remaining") && commit.contains("upstream_commit"))
    lines.push_back(
        fmt::format("    upstream's {:.12} lacks:", commit.value("upstream_commit", "")));
  for (const Json& file : commit.value("remaining", Json::array())) {
    for (const Json& hunk : file.at("hunks")) {
      lines.push_back(fmt::format("    {}  {}", file.value("path", ""), hunk.value("header", "")));
      for (const std::string& line : split(with_text ? hunk.value("text", "") : "", "\n"))
        lines.push_back("      " + line);
    }
  }
  return lines;
}

Exit show_fork_status(const Invocation& call, const Fork& fork) {
  const Json status = fork_status(fork, call.one("--against"));
  if (call.has("--json")) {
    Console::result(to_text(status));
    return Exit::done;
  }
  Strings lines = {fmt::format(
      "{} is {} commits behind {}, and {} ahead.", fork.options().trunk, status.at("behind").dump(),
      status.at("against").at("name").get<std::string>(), status.at("ahead").dump())};
  for (const std::string group :
       {"downstream_only", "partly_upstream", "already_upstream", "conflicts"}) {
    const Json& items = status.at(group);
    const std::size_t shown =
        call.runner().console().verbose() ? items.size() : std::min<std::size_t>(items.size(), 20);
    lines.push_back(Console::styled(Style::bold,
                                    fmt::format("{}: {}",
                                                group == "conflicts" ? "conflicts in the next sync"
                                                                     : replace_all(group, "_", " "),
                                                items.size())));
    for (std::size_t i = 0; i < shown; ++i) {
      const Json& item = items[i];
      lines.push_back("  " + (item.is_string() ? item.get<std::string>()
                                               : item.value("commit", "").substr(0, 12) + " " +
                                                     item.value("subject", "")));
      if (item.is_object())
        append(lines, describe_remains(item, call.runner().console().verbose()));
    }
    if (shown < items.size())
      lines.push_back(fmt::format("  and {} more, which -v lists", items.size() - shown));
  }
  Console::result(join(lines, "\n"));
  return Exit::done;
}

Exit fork_workflows(const Invocation& call, const Fork& fork) {
  WorkflowRequest request = {title_prefix(call), call.one("--wheel")};
  if (call.has("--runner")) request.runner = call.one("--runner");
  if (call.has("--backend")) request.backend = call.one("--backend");
  request.replace = call.has("--force");
  for (const fs::path& file : write_workflows(fork, request))
    call.runner().result(relative_inside(file, fs::current_path()));
  call.runner().console().note(
      call.has("--wheel") ? "They need the secret FORK_TOKEN."
                          : "They need the secret FORK_TOKEN and the variable JAXSTACK_WHEEL.");
  return Exit::done;
}

Subaction fork_action(const std::string& name, const std::string& help, const Options& own,
                      Exit (*run)(const Invocation&, const Fork&)) {
  const Options common = {
      {"--trunk", "BRANCH", "By default, rocm-main"},
      {"--mirror", "BRANCH", "By default, main"},
      {"--upstream", "URL", "By default the remote `upstream`, else the parent on GitHub"},
      {"--upstream-branch", "BRANCH", "By default, the mirror's name"},
      {"--no-pr", "", "Use git alone"}};
  return {name, help, with_fork_options(all_options({own, common})), [run](const Invocation& call) {
            return run(call, Fork(call.runner(), fs::current_path(), read_fork_options(call)));
          }};
}

}  // namespace

Subcommand fork_command() {
  const Option prefix = {"--title-prefix", "TEXT", "For titles upstream; by default, [ROCm]"};
  return {"fork",
          "Keep a fork in step with upstream, and send changes there",
          {},
          nullptr,
          {fork_action("sync", "Bring upstream's new commits to the mirror and the trunk",
                       {{"--branch", "BRANCH", "By default, ci-upstream-sync"},
                        {"--auto-merge", "", "Merge by merge commit when the checks pass"},
                        {"--wait", "SECONDS", "How long to wait for checks that are not required"},
                        json_option()},
                       fork_sync),
           fork_action("upstream", "Replay a branch or a pull request onto upstream",
                       {{"branch", "BRANCH", "The branch to send"},
                        {"--pr", "N", "The pull request to send"},
                        {"--from", "REV", "The last commit that is not the branch's own"},
                        prefix,
                        {"--label", "NAME", "The event's label; by default, open-upstream"},
                        json_option()},
                       fork_upstream),
           fork_action("status", "Show how far the trunk is from upstream",
                       {{"--against", "BRANCH", "Compare the trunk with this"}, json_option()},
                       show_fork_status),
           fork_action("carry", "Bring what upstream lacks of one release to the next",
                       {{"old", "OLD", "The branch that has the fork's commits"},
                        {"new", "NEW", "The release to put them on"},
                        {"--branch", "BRANCH", "The new branch; by default, NEW-carried"},
                        {"--from", "REV", "Leave out OLD's commits up to this one"},
                        {"--continue", "", "Go on after resolving a conflict"},
                        {"--skip", "", "Leave out the commit that conflicts, and go on"},
                        {"--abort", "", "Forget a carry that has stopped"},
                        json_option()},
                       fork_carry),
           fork_action("workflows", "Write the GitHub workflows that run these commands",
                       {prefix,
                        {"--wheel", "URL", "What pip installs jaxstack from"},
                        {"--runner", "LABEL", "The test's runner; by default, self-hosted"},
                        {"--backend", "NAME", "The test's backend; by default, rocm"},
                        {"--force", "", "Replace files that differ"},
                        unused_json_option()},
                       fork_workflows)}};
}

}  // namespace jaxstack
