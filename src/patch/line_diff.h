#pragma once

#include "patch/patch_file.h"

namespace jaxstack {

// What turns one text into the other, as `git diff --unified=1` has it. Only a line feed ends a
// line. A change that could stand in several places takes the last.
// Unlike git, it hashes no line unless much has changed, which is what makes a history quick.
std::vector<Hunk> diff_lines(std::string_view before, std::string_view after);

}  // namespace jaxstack
