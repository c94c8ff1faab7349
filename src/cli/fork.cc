#include "cli/fork_options.h"
#include "fork/carry.h"
#include "fork/fork_status.h"
#include "fork/send.h"
#include "fork/sync.h"
#include "fork/workflows.h"
#include "util/shell.h"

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

constexpr std::array<std::pair<Standing, const char*>, 3> kStandings = {
    {{Standing::downstream_only, "downstream_only"},
     {Standing::partly_upstream, "partly_upstream"},
     {Standing::already_upstream, "already_upstream"}}};

Json trunk_commit_json(const TrunkCommit& commit) {
  Json json = {{"commit", commit.commit}, {"subject", commit.subject}};
  if (!commit.upstream_commit.empty()) json["upstream_commit"] = commit.upstream_commit;
  if (!commit.reverted_by.empty()) json["reverted_by"] = commit.reverted_by;
  for (const RemainingHunk& hunk : commit.remaining) {
    Json& files = json["remaining"];
    if (files.empty() || files.back().at("path") != hunk.path)
      files.push_back({{"path", hunk.path}});
    files.back()["hunks"].push_back({{"header", hunk.header}, {"text", hunk.text}});
  }
  return json;
}

Json fork_status_json(const ForkStatus& status, const std::string& trunk) {
  const Divergence& divergence = status.divergence;
  Json json = {{"trunk", {{"name", trunk}, {"commit", status.trunk_commit}}},
               {"against", {{"name", status.against_name}, {"commit", status.against_commit}}},
               {"behind", divergence.behind},
               {"ahead", divergence.ahead},
               {"conflicts", divergence.conflicts}};
  for (const auto& [standing, name] : kStandings) {
    Json& group = json[name] = Json::array();
    for (const TrunkCommit& commit : divergence.commits) {
      if (commit.standing == standing) group.push_back(trunk_commit_json(commit));
    }
  }
  return json;
}

// With lines below it for what upstream did with it, and what it still lacks.
std::string describe_trunk_commit(const TrunkCommit& commit, bool with_text) {
  Strings lines = {fmt::format("{:.12} {}", commit.commit, commit.subject)};
  if (!commit.reverted_by.empty())
    lines.push_back(fmt::format("upstream reverted it in {:.12}", commit.reverted_by));
  if (!commit.remaining.empty() && !commit.upstream_commit.empty())
    lines.push_back(fmt::format("upstream's {:.12} lacks:", commit.upstream_commit));
  for (const RemainingHunk& hunk : commit.remaining) {
    lines.push_back(hunk.path + "  " + hunk.header);
    for (const std::string& line : split(with_text ? hunk.text : "", "\n"))
      lines.push_back("  " + line);
  }
  return join(lines, "\n    ");
}

void show_status_group(const std::string& title, const Strings& items, bool is_verbose) {
  const std::size_t shown = is_verbose ? items.size() : std::min<std::size_t>(items.size(), 20);
  Console::result(Console::styled(Style::bold, fmt::format("{}: {}", title, items.size())));
  for (std::size_t i = 0; i < shown; ++i) Console::result("  " + items[i]);
  if (shown < items.size())
    Console::result(fmt::format("  and {} more, which -v lists", items.size() - shown));
}

Exit show_fork_status(const Invocation& call, const Fork& fork) {
  const ForkStatus status = fork_status(fork, call.one("--against"));
  if (call.has("--json")) {
    Console::result(to_text(fork_status_json(status, fork.options().trunk)));
    return Exit::done;
  }
  const Divergence& divergence = status.divergence;
  const bool is_verbose = call.runner().console().verbose();
  Console::result(fmt::format("{} is {} commits behind {}, and {} ahead.", fork.options().trunk,
                              divergence.behind, status.against_name, divergence.ahead));
  for (const auto& [standing, name] : kStandings) {
    Strings items;
    for (const TrunkCommit& commit : divergence.commits) {
      if (commit.standing == standing) items.push_back(describe_trunk_commit(commit, is_verbose));
    }
    show_status_group(replace_all(name, "_", " "), items, is_verbose);
  }
  show_status_group("conflicts in the next sync", divergence.conflicts, is_verbose);
  return Exit::done;
}

// A cell of a Markdown table in which nothing is a mention, a link or a new column.
std::string code_cell(const std::string& text) {
  if (text.empty()) return "";
  std::string fence = "`";
  while (contains(text, fence)) fence += '`';
  std::string plain = replace_all(text, "|", "\\|");
  std::replace_if(
      plain.begin(), plain.end(), [](unsigned char c) { return c < ' '; }, ' ');
  return fence.size() == 1 ? fence + plain + fence : fmt::format("{0} {1} {0}", fence, plain);
}

// Names of branches and files are part of it.
std::string text_cell(const std::string& text) {
  std::string cell;
  for (const char c : text) {
    if (contains("\\|`*_[]<>&~$", {&c, 1})) cell += '\\';
    cell += c == '\n' ? ' ' : c;
    if (c == '@' || c == '#') cell += "<!---->";
  }
  return cell;
}

std::string carry_table(const Carry& carry) {
  std::map<std::string, int> counts;
  Strings rows;
  for (const CarriedCommit& each : carry.commits) {
    const std::string outcome = replace_all(Json(each.outcome).get<std::string>(), "_", " ");
    ++counts[outcome];
    rows.push_back(fmt::format("| {:.12} | {} | {} | {:.12} | {} |", each.commit,
                               code_cell(each.subject), outcome, each.carried_as,
                               text_cell(each.reason)));
  }
  Strings summary;
  for (const auto& [outcome, count] : counts)
    summary.push_back(fmt::format("{} {}", count, outcome));
  if (rows.empty())
    return fmt::format("{} has every commit of {}.", code_cell(carry.new_name),
                       code_cell(carry.old_name));
  return fmt::format(
      "The commits of {} that {} lacks: {}.\n\n| Commit | Subject | Outcome | Now | Why |\n"
      "| --- | --- | --- | --- | --- |\n{}",
      code_cell(carry.old_name), code_cell(carry.new_name), join(summary, ", "), join(rows, "\n"));
}

Json carry_json(const Carry& carry) {
  const auto null_if_empty = [](Json object) {
    for (Json& value : object) {
      if (value.is_string() && value.get_ref<const std::string&>().empty()) value = nullptr;
    }
    return object;
  };
  Json commits = Json::array();
  for (const CarriedCommit& each : carry.commits) commits.push_back(null_if_empty(each));
  return null_if_empty({{"old", {{"name", carry.old_name}, {"commit", carry.old_commit}}},
                        {"new", {{"name", carry.new_name}, {"commit", carry.new_commit}}},
                        {"branch", carry.branch},
                        {"commit", carry.conflicts.empty() ? carry.tip : ""},
                        {"commits", commits},
                        {"conflicts", carry.conflicts},
                        {"worktree", carry.worktree},
                        {"table", carry_table(carry)}});
}

Error conflict_error(const Carry& carry) {
  const CarriedCommit& stopped = carry.commits.at(carry.stopped_at());
  return Error(
      fmt::format("{:.12} {} conflicts in:\n  {}", stopped.commit, stopped.subject,
                  join(carry.conflicts, "\n  ")),
      fmt::format("resolve that in {}, then run\n    {}\n    jaxstack fork carry --continue\n  "
                  "--skip leaves the commit out, and --abort forgets the carry",
                  carry.worktree, shell_join({"git", "-C", carry.worktree, "add", "-A"})));
}

Exit fork_carry(const Invocation& call, const Fork& fork) {
  Strings actions;
  for (const char* flag : {"--continue", "--skip", "--abort"}) {
    if (call.has(flag)) actions.emplace_back(flag);
  }
  if (actions.size() > 1 || (actions.empty() && !call.has("new")))
    throw usage_error("`fork carry` takes OLD and NEW, or one of --continue, --skip and --abort",
                      "for example: jaxstack fork carry rocm-jaxlib-v0.11.1 jax-v0.12.2");
  if (call.has("--abort")) {
    const Carry carry = abort_carry(fork);
    call.runner().done(
        fmt::format("Forgot the carry of {}. It had got to {:.12}.", carry.old_name, carry.tip));
    return Exit::done;
  }
  const Carry carry = actions.empty()
                          ? start_carry(fork, {call.one("old"), call.one("new"),
                                               call.one("--branch"), call.one("--from")})
                          : continue_carry(fork, call.has("--skip"));
  if (call.has("--json")) Console::result(to_text(carry_json(carry)));
  if (!carry.conflicts.empty()) throw conflict_error(carry);
  if (!call.has("--json")) Console::result(carry_table(carry));
  call.runner().done(fmt::format("Made the branch {}. Nothing was pushed.", carry.branch));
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
                        {"--force", "", "Replace files that differ"}},
                       fork_workflows)}};
}

}  // namespace jaxstack
