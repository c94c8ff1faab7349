// Handlers for tests/e2e/kit_teams.py and kit_operations.py, which add this file to a new project.

#include "jaxkit/jaxkit.h"

namespace {
using namespace jaxkit;
using Word = std::uint32_t;

// The map x -> a * x + b. Composing two is exact, and shows any fault of order.
struct Affine {
  Word a, b;
};

struct Then {
  JAXKIT_DEVICE Affine operator()(Affine first, Affine second) const {
    return {first.a * second.a, first.b * second.a + second.b};
  }
};

// With a `width`, through ForEachTeam, whose teams need not be a power of two.
template <typename... Rest>
void Launch(Context& context, const Vectors& rows, int width, Rest... rest) {
  if (width > 0) return ForEachTeam(context, rows.batch.count, width, rest...);
  ForEachRow<Word>(context, rows.batch.count, rows.size, rest...);
}

void ScanRows(Context& context, Input<Word> a, Input<Word> b, Output<Word> inclusive,
              Output<Word> exclusive, Output<Word> totals, int width, bool backward) {
  const Vectors rows = AsVectors(a, "a");
  const std::int64_t n = rows.size;
  const Direction direction = backward ? Direction::kBackward : Direction::kForward;
  Launch(context, rows, width, [=] JAXKIT_DEVICE(Team team) {
    const auto pair = [](Word one, Word other) { return Affine{one, other}; };
    const auto offset = [](Affine map) { return map.b; };
    const std::int64_t first = team.item * n;
    team.InclusiveScanOver(n, direction, inclusive.data() + first, Affine{1, 0}, Then(), pair,
                           offset, a.data() + first, b.Part(first, n));
    const Affine all =
        team.ExclusiveScanOver(n, direction, exclusive.data() + first, Affine{1, 0}, Then(), pair,
                               offset, a.data() + first, b.data() + first);
    if (team.thread == team.size - 1) totals[team.item] = all.b;
  });
}

// Each thread takes a stretch of the row, so the results do not depend on the size of the team.
void ScanThreads(Context& context, Input<Word> a, Input<Word> b, Output<Word> inclusive,
                 Output<Word> totals, int width) {
  const Vectors rows = AsVectors(a, "a");
  const std::int64_t n = rows.size;
  Launch(context, rows, width, [=] JAXKIT_DEVICE(Team team) {
    const std::int64_t first = team.item * n + n * team.thread / team.size;
    const std::int64_t end = team.item * n + n * (team.thread + 1) / team.size;
    Affine own = {1, 0};
    for (std::int64_t i = first; i < end; ++i) own = Then()(own, {a[i], b[i]});
    Word value = team.ExclusiveScan(own, {1, 0}, Then()).b;
    for (std::int64_t i = first; i < end; ++i) inclusive[i] = value = value * a[i] + b[i];
    const Affine all = team.Broadcast(team.InclusiveScan(own, {1, 0}, Then()), team.size - 1);
    if (team.thread == 0) totals[team.item] = all.b;
  });
}

void Extremes(Context& context, Input<float> x, Output<int> largest, Output<int> smallest,
              int width) {
  const Vectors rows = AsVectors(x, "x");
  const std::int64_t n = rows.size;
  Launch(context, rows, width, [=] JAXKIT_DEVICE(Team team) {
    const auto value = [](std::int64_t /*index*/, float v) { return v; };
    const auto most = team.ArgMaxOver(n, value, x.data() + team.item * n);
    const auto least = team.ArgMinOver(static_cast<int>(n), value, x.data() + team.item * n);
    if (team.thread != team.size / 2) return;
    largest[team.item] = static_cast<int>(most.index);
    smallest[team.item] = least.index;
  });
}

// The cumulative sums of each row, last first. `spare` asks for more scratch than that needs.
void ThroughScratch(Context& context, Input<Word> x, Output<Word> y, int width, int spare) {
  const Vectors rows = AsVectors(x, "x");
  const std::int64_t n = rows.size;
  Launch(context, rows, width, TeamScratch<Word>{n + spare},
         [=] JAXKIT_DEVICE(Team team, Word * own) {
           const auto add = [](Word one, Word other) { return one + other; };
           team.Transform(n, own, Same(), x.data() + team.item * n);
           team.Sync();
           team.InclusiveScanOver(n, Direction::kForward, own, Word{0}, add, Same(), Same(), own);
           team.Sync();
           for (std::int64_t i = team.thread; i < n; i += team.size)
             y[team.item * n + i] = own[n - 1 - i];
         });
}

void Take(Context& context, Input<float> x, Input<int> places, Output<float> y) {
  const std::int64_t n = AsVectors(x, "x").size, m = AsVectors(places, "places").size;
  ForEach(context, y.size(), [=] JAXKIT_DEVICE(std::int64_t i) {
    y[i] = places[i] >= 0 && places[i] < n ? x[i / m * n + places[i]] : 0;
  });
}

JAXKIT_HANDLER("demo_scan_rows", ScanRows, "width", "backward");
JAXKIT_HANDLER("demo_scan_threads", ScanThreads, "width");
JAXKIT_HANDLER("demo_extremes", Extremes, "width");
JAXKIT_HANDLER("demo_through_scratch", ThroughScratch, "width", "spare");
JAXKIT_HANDLER("demo_take", Take);

}  // namespace
