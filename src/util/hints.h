#pragma once

#include <string>
#include <string_view>

#include "util/text.h"

namespace jaxstack {

// The candidate that the word may be a slip for; "" if none is near enough to be worth a hint.
std::string near_miss(std::string_view word, const Strings& candidates);

// "did you mean `WORD`? ", or "" if there is no near miss.
inline std::string did_you_mean(std::string_view word, const Strings& candidates) {
  const std::string meant = near_miss(word, candidates);
  return meant.empty() ? "" : fmt::format("did you mean `{}`? ", meant);
}

}  // namespace jaxstack
