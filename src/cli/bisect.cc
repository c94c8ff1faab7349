#include "bisect/bisection.h"
#include "cli/command.h"
#include "loop/prepare_prebuilt.h"

namespace jaxstack {
namespace {

void show_commits(const Json& commits) {
  for (const Json& commit : commits) {
    Console::result(fmt::format("  {} {} {} ({})", commit.value("source", ""),
                                Console::styled(Style::bold, commit.value("commit", "")),
                                commit.value("subject", ""), commit.value("author", "")));
  }
}

void show_bisection(const Json& result) {
  const Json& culprit = result.at("culprit");
  if (result.at("flaky") == true) {
    const Json& again = result.at("confirmations").back();
    Console::result(fmt::format(
        "The command is flaky, so no commit is blamed: a step that was {} is now {}. See {}.\n"
        "If the fault itself comes and goes, pass --repeat N.",
        result.at("confirmations").size() == 1 ? "bad" : "good", again.value("verdict", ""),
        again.value("log", "")));
    return;
  }
  Console::result(culprit.is_null()
                      ? "Skipped steps leave these commits, of which one is the first bad one:"
                  : culprit.at("is_lost") == true
                      ? "The bad end lacks this commit of the good end, and passes with it:"
                      : "The first bad commit, with a good step before it:");
  show_commits(result.at("suspects"));
  if (!culprit.is_null() && !culprit.at("conflicts").empty())
    Console::result("From there on, the good end's own changes conflict and were left out of " +
                    summarize(culprit.at("conflicts").get<Strings>()) + ".");
  if (!culprit.is_null() && culprit.at("is_merge") == true && culprit.at("is_lost") == false)
    Console::result("It is a merge, and the fault did not show in the branch that it merges.");
  if (result.at("merged_by").empty()) return;
  Console::result("It came in with:");
  show_commits(result.at("merged_by"));
}

Exit run_bisect(const Invocation& call) {
  if (!call.has("command"))
    throw usage_error("`bisect` needs a command",
                      "for example: jaxstack bisect --good v1 --bad HEAD -- python repro.py");
  const Workspace workspace = call.workspace();
  refuse_if_prebuilt(workspace, "each step of `jaxstack bisect`");
  const Json result =
      bisect(call.runner(), workspace,
             {call.one("--good"), call.one("--bad"), call.all("command"), call.count("--repeat", 1),
              call.seconds("--timeout", 0), call.has("--restart"),
              call.count("--confirm", BisectRequest().confirm, 0)});
  if (result.is_null()) return Exit::done;
  if (call.has("--json")) {
    Console::result(to_text(result));
  } else {
    show_bisection(result);
  }
  call.runner().console().note("Each step's log is in " +
                               relative_inside(workspace.state() / "bisect", fs::current_path()));
  return result.at("culprit").is_null() ? Exit::failed : Exit::done;
}

}  // namespace

Subcommand bisect_command() {
  return {"bisect",
          "Find the commit, in any source, that makes a command fail",
          {{.name = "command", .value = "CMD", .help = "The test, after `--`", .many = true},
           {.name = "--good",
            .value = "REV",
            .help = "A revision, SOURCE:REV,... or a saved build",
            .required = true},
           {.name = "--bad", .value = "REV", .help = "The same", .required = true},
           {"--repeat", "N", "A step is good only if this many runs pass"},
           {"--confirm", "N", "Test each side of the culprit this often again; by default, 5"},
           {"--timeout", "SECONDS", "A run that takes longer is bad"},
           {"--restart", "", "Forget an interrupted bisection"},
           profile_option(),
           json_option(),
           dry_run_option()},
          run_bisect};
}

}  // namespace jaxstack
