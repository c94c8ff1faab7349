#include "fork/send.h"

#include "fork/change_start.h"

namespace jaxstack {
namespace {

struct Change {
  Json pull;  // Null without one.
  std::string branch;
  std::string head;
  std::string mirror;
  ChangeStart start = {};
  bool is_given = false;  // Whether the user named the start.

  int number() const { return pull.is_null() ? 0 : pull.at("number").get<int>(); }
};

// What was last sent under a name. It is a commit on a ref of the fork, so that every clone knows
// it and the branch's own commits need no mark.
struct SentRecord {
  std::string commit;
  std::string source = {};  // The head that was replayed.
  int pull_request = 0;
  std::string pushed = {};  // The last tip that held nobody's review fixes.
};

std::string sent_record_ref(const std::string& branch) { return "refs/jaxstack/sent/" + branch; }

SentRecord read_sent_record(const Git& git, const std::string& commit) {
  if (commit.empty()) return {};
  const Json note = Json::parse(git.output({"log", "-1", "--format=%B", commit}), nullptr, false);
  if (!note.is_object() || note.value("version", 0) != 1)
    throw Error("a later jaxstack has sent this branch", "use that release");
  return {commit, note.at("source"), note.at("pull_request"), note.at("pushed")};
}

ChangeStart given_start(const Fork& fork, const Change& change, const std::string& from) {
  const std::string commit = fork.git().resolve(from);
  if (commit.empty() || commit == change.head || !fork.git().is_ancestor(commit, change.head)) {
    throw usage_error(
        fmt::format("--from: `{}` is not an earlier commit of {}", from, change.branch),
        "name the last commit that is not the branch's own");
  }
  return {{commit, change.mirror}};
}

Change find_change(const Fork& fork, const SendRequest& request) {
  const ForkOptions& options = fork.options();
  Change change = {nullptr, request.branch, "", ""};
  if (request.pull_request != 0) {
    change.pull = fork.github().get(fmt::format("pulls/{}", request.pull_request));
  } else if (options.uses_github) {
    fork.check_branch_name(request.branch);
    const GitHub github = fork.github();
    change.pull = github.find(
        "pulls?state=all&head=" + percent_encode(github.repository().owner + ":" + request.branch),
        [&](const Json& pull) { return pull.at("head").at("ref") == request.branch; });
  }
  if (!change.pull.is_null()) change.branch = change.pull.at("head").at("ref");
  // This ref outlives the branch, and also serves a pull request from another fork.
  const std::string pull_ref = fmt::format("refs/pull/{}/head", change.number());
  const std::string base =
      change.pull.is_null() ? options.trunk : change.pull.at("base").at("ref").get<std::string>();
  std::map<std::string, std::string> tips =
      fork.fetch({options.trunk, options.mirror, base, change.branch, pull_ref});
  if (request.pull_request == 0) change.head = tips[change.branch];
  // A name may be used again after its pull request has closed.
  if (!change.head.empty() && change.number() != 0 && change.pull.value("state", "") != "open" &&
      !tips[pull_ref].empty() && change.head != tips[pull_ref]) {
    change.pull = nullptr;
  }
  if (change.head.empty()) change.head = tips[pull_ref];
  if (change.head.empty() && request.pull_request == 0)
    change.head = fork.git().resolve("refs/heads/" + change.branch);
  if (change.head.empty())
    throw usage_error(
        fmt::format("there is no branch {}, here or on `{}`", change.branch, options.remote),
        "check its name, or pass --pr N");
  change.mirror = fork.required(tips[options.mirror], options.mirror, "--mirror");
  const std::string trunk = tips[base].empty()
                                ? fork.required(tips[options.trunk], options.trunk, "--trunk")
                                : tips[base];
  BranchOnTrunk branch = {change.branch, change.head, trunk_before(fork.git(), trunk, change.head),
                          change.mirror};
  if (!request.from.empty()) {
    change.start = given_start(fork, change, request.from);
    change.is_given = true;
    if (!branch.trunk.empty()) change.start.bases.push_back(branch.trunk);
    return change;
  }
  const std::string pull_base =
      change.pull.is_null() ? "" : change.pull.at("base").value("sha", "");
  if (fork.fetch_commit(pull_base)) branch.pull_base = fork.git().resolve(pull_base);
  branch.is_merged = change.pull.contains("merged_at") && !change.pull["merged_at"].is_null();
  if (branch.trunk.empty()) branch.trunk = branch.pull_base;
  if (branch.trunk.empty()) {
    throw Error(
        fmt::format("{} has nothing that {} lacks, and no merge commit shows where it began",
                    change.branch, base),
        "name its pull request with --pr N, or the commit before its own with --from REV");
  }
  branch.trunk_tips = {{options.trunk, tips[options.trunk]}, {base, tips[base]}};
  change.start = find_change_start(fork, branch);
  return change;
}

Replay update_sent_branch(const Fork& fork, const Change& change, const std::string& branch,
                          const std::string& tip, const SentRecord& record) {
  const Git& git = fork.git();
  if (!tip.empty() && record.source == change.head && !change.is_given)
    return {tip, {"The branch already has this change, and is left as it is."}};
  if (!change.start.problem.empty())
    return Replay::refused(change.start.problem, change.start.evidence);
  const bool is_ours = tip.empty() || tip == record.pushed;
  const bool can_append =
      !is_ours && !record.source.empty() && git.is_ancestor(record.source, change.head);
  Strings bases = change.start.bases;
  if (can_append) bases.push_back(record.source);
  Replay replay = replay_change(git, change.head, bases, can_append ? tip : change.mirror);
  if (!replay.problem.empty()) return replay;
  replay.notes.insert(replay.notes.begin(), change.start.notes.begin(), change.start.notes.end());
  if (!can_append && git.tree_of(replay.tip) == git.tree_of(change.mirror)) {
    return Replay::refused("The result is empty: upstream already has all of this change.",
                           replay.notes);
  }
  if (!is_ours && !can_append && tip != replay.tip) {
    return Replay::refused(
        "The change has been rewritten, but its upstream branch has commits that people "
        "pushed. Update that branch by hand, or delete it.",
        git.describe({"--max-count=30", tip, "^" + change.mirror,
                      "^" + (record.pushed.empty() ? change.mirror : record.pushed)}));
  }
  if (can_append) replay.notes.emplace_back("The new commits went on top of the review fixes.");
  const std::string pushed = can_append ? record.pushed : replay.tip;
  const Json note = {{"version", 1},
                     {"source", change.head},
                     {"pull_request", change.number()},
                     {"pushed", pushed}};
  fork.push({{branch, tip, replay.tip},
             {sent_record_ref(branch), record.commit,
              git.commit(git.tree_of(pushed), {pushed}, note.dump())}});
  return replay;
}

constexpr const char* kCommentMark = "<!-- jaxstack fork upstream -->";

// Anybody may write the mark, and could later edit the link in a comment of their own.
bool is_our_comment(const Json& comment) {
  const Json& user = comment.value("user", Json());
  const bool is_stranger = matches_any({"NONE", "CONTRIBUTOR", "FIRST_*", "MANNEQUIN"},
                                       comment.value("author_association", ""));
  return comment.value("body", "").starts_with(kCommentMark) &&
         (!is_stranger || (user.is_object() && user.value("type", "") == "Bot"));
}

// Writes the result into jaxstack's one comment on that pull request.
void leave_comment(const GitHub& github, int number, const SendResult& result) {
  const Replay& replay = result.replay;
  std::string text = fmt::format("{}\n", kCommentMark);
  if (replay.problem.empty()) {
    Strings lines = {result.branch};
    for (const LoggedCommit& commit : result.commits) lines.push_back("  " + commit.summary());
    append(lines, replay.notes);
    text += fmt::format(
        "This change is ready for upstream: **[open the pull request]({})**. Its branch is:{}",
        result.link, markdown_block(lines));
  } else {
    text += fmt::format("**This change was not sent upstream.** {}{}", replay.problem,
                        markdown_block(replay.evidence));
  }
  const Json body = {{"body", trim(text)}};
  const std::string comments = fmt::format("issues/{}/comments", number);
  github.ensure([&] { return github.find(comments, is_our_comment); }, comments, body,
                [](const Json& comment) { return "issues/comments/" + comment.at("id").dump(); },
                body);
}

}  // namespace

std::string compare_link(const RepositoryName& upstream, const std::string& base,
                         const RepositoryName& fork, const std::string& branch, const Json& pull,
                         const std::string& title_prefix) {
  std::string title = pull.at("title");
  if (!lower(title).starts_with(lower(trim(title_prefix))))
    title = trim(title_prefix) + " " + title;
  const std::string start =
      fmt::format("https://{}/{}/compare/{}...{}:{}:{}?expand=1&title={}&body=", upstream.host,
                  upstream.slug(), percent_encode(base, "/"), fork.owner, fork.name,
                  percent_encode(branch, "/"), percent_encode(title));
  const std::string reference =
      pull.contains("number")
          ? fmt::format("Created from {}#{}", fork.slug(), pull.at("number").dump())
          : "";
  const std::string whole = pull.contains("body") && pull.at("body").is_string()
                                ? trim(pull.at("body").get<std::string>())
                                : "";
  // GitHub refuses a longer URL. The cut falls between characters.
  constexpr std::size_t kLongestUrl = 7500;
  std::string body;
  for (const char c : whole) {
    if ((c & 0xc0) != 0x80 && start.size() + body.size() > kLongestUrl) {
      body += percent_encode(" [...]");
      break;
    }
    body += percent_encode({&c, 1});
  }
  return start + body +
         percent_encode((body.empty() || reference.empty() ? "" : "\n\n") + reference);
}

SendResult send_upstream(const Fork& fork, const SendRequest& request) {
  const Change change = find_change(fork, request);
  const std::optional<RepositoryName> upstream =
      fork.options().uses_github ? std::optional(fork.upstream_name()) : std::nullopt;
  SendResult result;
  // Two people's forks may both have a branch `fix`.
  for (const std::string& branch :
       {change.branch + "-upstream",
        fmt::format("{}-pr{}-upstream", change.branch, change.number())}) {
    fork.check_branch_name(branch);
    std::map<std::string, std::string> tips = fork.fetch({branch, sent_record_ref(branch)});
    const SentRecord record = read_sent_record(fork.git(), tips[sent_record_ref(branch)]);
    if (!tips[branch].empty() && record.pull_request != 0 && change.number() != 0 &&
        record.pull_request != change.number())
      continue;
    result = {branch, update_sent_branch(fork, change, branch, tips[branch], record), ""};
    break;
  }
  result.needs_from = !change.start.problem.empty();
  if (result.replay.problem.empty())
    result.commits = fork.git().log({"--reverse", result.replay.tip, "^" + change.mirror});
  if (!upstream) return result;
  const GitHub github = fork.github();
  if (result.replay.problem.empty()) {
    const Json pull =
        change.pull.is_null()
            ? Json{{"title", fork.git().line({"log", "-1", "--format=%s", change.head})}}
            : change.pull;
    result.link = compare_link(*upstream, fork.upstream_branch(), github.repository(),
                               result.branch, pull, request.title_prefix);
  }
  if (!change.pull.is_null()) leave_comment(github, change.number(), result);
  return result;
}

int pull_request_of_event(const std::string& path, const std::string& label) {
  Json event = Json::parse(path.empty() ? "" : read_file(path), nullptr, false);
  if (!event.is_object() || !event["pull_request"]["number"].is_number_integer()) {
    throw usage_error(
        "`fork upstream` needs a branch",
        "name one, or pass --pr N, or run it on a pull request's event in GitHub Actions");
  }
  const bool is_other =
      event["action"] == "labeled" && lower(event["label"].value("name", "")) != lower(label);
  return is_other ? 0 : event["pull_request"]["number"].get<int>();
}

}  // namespace jaxstack
