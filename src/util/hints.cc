#include "util/hints.h"

namespace jaxstack {
namespace {

// How many letters must be added, dropped, changed or swapped with their neighbour.
std::size_t slips_between(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

// Dashes make every two flags alike.
std::string comparable_word(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
  return lower(replace_all(std::string(word.substr(0, 100)), "_", "-"));
}

}  // namespace

std::string near_miss(std::string_view word, const Strings& candidates) {
  const std::string typed = comparable_word(word);
  std::string best;
  std::size_t fewest = SIZE_MAX;
  for (const std::string& candidate : candidates) {
    const std::string known = comparable_word(candidate);
    const std::size_t shorter = std::min(typed.size(), known.size());
    const std::size_t slips = slips_between(typed, known);
    const std::size_t allowed = shorter < 3 ? 0 : shorter < 7 ? 1 : 2;
    const bool is_cut = shorter >= 3 && (known.starts_with(typed) || typed.starts_with(known));
    if ((slips > allowed && !is_cut) || slips >= fewest) continue;
    best = candidate;
    fewest = slips;
  }
  return best;
}

}  // namespace jaxstack
