#pragma once

#include "binary/object_file.h"

namespace jaxstack {

// Whether two objects have the same functions, data, frames and initialisers, byte for byte and
// with the same references. They may list and number those differently, as a compiler does once
// it reads a precompiled header, and they may differ in debug information.
bool have_same_code(const ObjectFile& left, const ObjectFile& right);

}  // namespace jaxstack
