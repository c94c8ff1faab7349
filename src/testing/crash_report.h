#pragma once

#include <string>
#include <string_view>

namespace jaxstack {

// The library that makes a worker write its native stack as it dies. Defined by the file that
// cmake/embed_bytes.cmake generates.
std::string_view stack_writer_library();

// What a dead worker wrote, for people: the native frames with their functions, and Python's
// without those of pytest itself.
std::string readable_crash(std::string_view log);

}  // namespace jaxstack
