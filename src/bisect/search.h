#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jaxstack {

// A commit, perhaps with what another branch carries merged in.
struct Revision {
  std::string commit;
  std::string carried = {};

  // From "COMMIT" or "COMMIT+CARRIED".
  static Revision parse(const std::string& text);
  std::string text() const { return carried.empty() ? commit : commit + "+" + carried; }
};

// The revision of each source, as text.
using Point = std::map<std::string, std::string>;

// One source takes one more commit, or loses one.
struct Move {
  std::string source;
  std::string commit;  // The revision afterwards.
  std::int64_t time = 0;
  std::string lost = {};  // The good end's commit that this one is without.
};

using Moves = std::vector<Move>;

// What a test says of a point; `skip` if it cannot tell.
enum class Judgement : std::uint8_t { good, bad, skip };

// As it is printed.
std::string_view name_of(Judgement judgement);

// Each source's commits, oldest first, as one history in the order of time. A source keeps its own
// order where its clock went backwards.
Moves interleave(const std::vector<Moves>& histories);

// The moves between a good point and a bad one, among which is the first bad one.
struct Suspects {
  Point good;
  Moves moves;

  // The good point after all the moves.
  Point bad() const;
};

// Gets a point, and how many moves are still suspect.
using Judge = std::function<Judgement(const Point&, std::size_t)>;

// Narrows the suspects, and asks about no point twice. Of a long run of skipped points it finds the
// two ends, and only samples the rest.
Suspects search_history(const Suspects& start, const Judge& judge);

// The same for a merged branch, whose ends are untested. Empty unless the fault shows in it.
std::optional<Suspects> search_branch(const Suspects& branch, const Judge& judge);

}  // namespace jaxstack
