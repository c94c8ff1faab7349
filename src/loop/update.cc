#include "loop/update.h"

#include "loop/prepare_prebuilt.h"
#include "loop/refresh_warnings.h"
#include "update/plan_move.h"

namespace jaxstack {

void update(const Runner& runner, const Workspace& workspace, const Strings& sources, bool rebase,
            const std::function<void(const CheckoutMove&)>& report) {
  refuse_retired(workspace);
  refuse_if_prebuilt(workspace, "following another pin",
                     "run `jaxstack develop --prebuilt VERSION` for other wheels");
  const auto lock = workspace.lock(runner);
  std::vector<CheckoutMove> moves;
  for (const PinnedCheckout& checkout : pinned_checkouts(workspace, sources)) {
    const auto is_same = [&](const CheckoutMove& move) { return move.checkout == checkout.path; };
    if (std::any_of(moves.begin(), moves.end(), is_same)) continue;
    const std::optional<CheckoutMove> begun =
        CheckoutMove::unfinished(runner, workspace, checkout.source->name);
    if (begun) {
      begun->carry_out(runner, workspace);
      report(*begun);
      if (runner.dry_run()) continue;
    }
    CheckoutMove move = plan_move(runner, workspace, checkout, rebase);
    if (!begun || !move.changes_nothing()) moves.push_back(std::move(move));
  }
  for (const CheckoutMove& move : moves) {
    if (!move.changes_nothing()) move.carry_out(runner, workspace);
    report(move);
  }
  Preparation(runner, workspace).set_up(true);
  if (!runner.dry_run()) check_patches(runner, workspace);
}

}  // namespace jaxstack
