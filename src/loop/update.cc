#include "loop/update.h"

#include "loop/prepare_prebuilt.h"
#include "loop/refresh_warnings.h"
#include "sources/patches.h"

namespace jaxstack {
namespace {

// Plans the moves of checkouts, after finishing those that a killed run began.
class UpdatePlan {
 public:
  UpdatePlan(const Runner& runner, const Workspace& workspace, MoveOptions options,
             const std::function<void(const CheckoutMove&)>& report)
      : runner_(runner), workspace_(workspace), options_(options), report_(report) {}

  // NOLINTNEXTLINE(misc-no-recursion): as deep as submodules are nested
  void add(const PinnedCheckout& checkout) {
    if (!seen_.insert(checkout.path).second) return;
    const std::optional<CheckoutMove> begun =
        CheckoutMove::unfinished(runner_, workspace_, checkout);
    if (begun) {
      const bool is_finished = runner_.obtain(false, [&] {
        begun->carry_out(runner_, workspace_);
        return true;
      });
      report_(*begun);
      if (!is_finished) return;
    }
    // A submodule that is where it belongs may be in any state, such as a bisection.
    if (checkout.is_submodule() && checkout.find_drift(runner_, workspace_) == Drift::none) {
      for (const PinnedCheckout& inner :
           submodules_of(runner_, workspace_, checkout.name, checkout.path))
        add(inner);
      return;
    }
    CheckoutMove move = plan_move(runner_, workspace_, checkout, options_);
    // Submodules go first, so that after a kill their parent still says where they came from.
    for (const PinnedCheckout& inner : submodules_after(move)) add(inner);
    if (!begun || !move.changes_nothing()) moves_.push_back(std::move(move));
  }

  const std::vector<CheckoutMove>& moves() const { return moves_; }

 private:
  std::vector<PinnedCheckout> submodules_after(const CheckoutMove& move) const {
    if (move.to.empty()) return {};
    std::vector<PinnedCheckout> all =
        submodules_of(runner_, workspace_, move.source, move.checkout);
    for (PinnedCheckout& each : all) {
      const auto change = move.submodules.find(relative_inside(each.path, move.checkout));
      if (change != move.submodules.end())
        std::tie(each.earlier_pin, each.pin.commit) = change->second;
    }
    std::erase_if(all, [](const PinnedCheckout& each) { return each.pin.commit.empty(); });
    return all;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  MoveOptions options_;
  const std::function<void(const CheckoutMove&)>& report_;
  std::set<fs::path> seen_;
  std::vector<CheckoutMove> moves_;
};

}  // namespace

void update(const Runner& runner, const Workspace& workspace, const Strings& sources,
            MoveOptions options, const std::function<void(const CheckoutMove&)>& report) {
  refuse_retired(workspace);
  refuse_if_prebuilt(workspace, "following another pin",
                     "run `jaxstack develop --prebuilt VERSION` for other wheels");
  const auto lock = workspace.lock(runner);
  finish_patching(runner, workspace);
  UpdatePlan plan(runner, workspace, options, report);
  for (const PinnedCheckout& checkout : sources.empty() ? outermost_checkouts(runner, workspace)
                                                        : pinned_checkouts(workspace, sources))
    plan.add(checkout);
  for (const CheckoutMove& move : plan.moves()) {
    if (!move.changes_nothing()) runner.perform([&] { move.carry_out(runner, workspace); });
    report(move);
  }
  Preparation(runner, workspace).set_up(true);
  runner.perform([&] {
    warn_of_astray_checkouts(runner, workspace);
    check_patches(runner, workspace);
  });
}

}  // namespace jaxstack
