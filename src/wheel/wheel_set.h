#pragma once

#include <set>
#include <string>
#include <vector>

#include "wheel/contents.h"

namespace jaxstack {

// What would go wrong if these were installed together, each with the index of the wheel to
// blame. Wheels for different Pythons or CPUs are judged apart, as an installer would choose them.
std::set<std::pair<std::size_t, std::string>> conflicts_among(
    const std::vector<const WheelContents*>& wheels);

}  // namespace jaxstack
