#pragma once

#include <string>

#include "util/inherited.h"

namespace jaxstack {

// A text that changes with the places where pip and uv look for packages, and with the wheels of
// this version in their local folders. Two places can have different wheels of one version. It has
// no login, since those change while the place stays.
std::string package_origins(const Inherited& variables, const std::string& version);

}  // namespace jaxstack
