#pragma once

#include <string>

#include "util/file.h"
#include "util/text.h"

namespace jaxstack {

// Changes to a user's checkout, in which a path may turn from a file or a link into a folder, or
// back. Paths are as git gives them, and none of these follows a symbolic link.

// Whether there is a file or a link at that path, with only real folders above it.
bool has_checkout_file(const fs::path& checkout, const std::string& path);

// The files that keep `written` from being made once `removed` are gone: one where a folder must
// be, or one inside a folder that must give way to a file.
Strings files_in_the_way(const fs::path& checkout, const Strings& written, const Strings& removed);

// Removes the file if it is there, and then the folders of its path that are empty.
void remove_checkout_file(const fs::path& checkout, const std::string& path);

// Renames `staged` to that path. Empty folders give way to it.
void place_checkout_file(const fs::path& checkout, const std::string& path, const fs::path& staged);

}  // namespace jaxstack
