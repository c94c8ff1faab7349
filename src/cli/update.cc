#include "loop/update.h"

#include "cli/command.h"
#include "tools/git.h"

namespace jaxstack {
namespace {

std::string action_of(const CheckoutMove& move) {
  if (move.changes_nothing()) return "unchanged";
  if (move.to == move.from) return "patched";
  return move.rebased.empty() ? "moved" : "rebased";
}

Json move_json(const CheckoutMove& move) {
  return {{"name", move.source},
          {"path", move.checkout},
          {"action", action_of(move)},
          {"pin", move.pin},
          {"from", move.from},
          {"to", move.to.empty() ? Json() : Json(move.to)},
          {"rebased", move.rebased},
          {"patches_off", move.patches_off},
          {"patches_on", move.patches_on}};
}

std::string describe_move(const CheckoutMove& move, bool is_done) {
  if (move.changes_nothing()) return move.source + ": up to date";
  const auto verb = [&](const char* past, const char* present) { return is_done ? past : present; };
  Strings steps;
  if (!move.patches_off.empty())
    steps.push_back(fmt::format("{} off {}", verb("took", "take"), summarize(move.patches_off)));
  if (!move.rebased.empty()) {
    steps.push_back(fmt::format("{} {} of your commits onto {}", verb("rebased", "rebase"),
                                move.rebased.size(), short_commit(move.pin)));
  } else if (move.to != move.from) {
    steps.push_back(fmt::format("{} from {} to {}{}", verb("moved", "move"),
                                short_commit(move.from), short_commit(move.pin),
                                move.branch.empty() ? "" : ", leaving the branch " + move.branch));
  }
  if (!move.patches_on.empty()) steps.push_back("put on " + summarize(move.patches_on));
  if (move.to.empty()) steps.emplace_back("what is in the way shows only after the fetch");
  return move.source + ": " + join(steps, "; ");
}

Exit run_update(const Invocation& call) {
  const bool is_json = call.has("--json");
  const Runner runner = is_json && call.has("--dry-run") ? Runner::rehearsal() : call.runner();
  Json sources = Json::array();
  update(runner, call.workspace(), call.all("source"), {call.has("--rebase"), call.has("--back")},
         [&](const CheckoutMove& move) {
           sources.push_back(move_json(move));
           if (!runner.skips(describe_move(move, false)) && !is_json)
             Console::result(describe_move(move, true));
         });
  if (is_json) Console::result(to_text({{"sources", sources}}));
  if (sources.empty()) runner.console().note("No checkout has a pin to follow");
  return Exit::done;
}

}  // namespace

Subcommand update_command() {
  return {"update",
          "Move the checkouts to their pins and patches, after a pull or a switch",
          {{.name = "source", .value = "SOURCE", .help = "By default, all", .many = true},
           {"--rebase", "", "Carry your commits and edits over, unless they conflict"},
           {"--back", "", "Also move a checkout that is merely ahead of its pin"},
           set_option(),
           dry_run_option(),
           json_option()},
          run_update};
}

}  // namespace jaxstack
