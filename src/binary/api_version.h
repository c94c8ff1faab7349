#pragma once

#include <optional>
#include <string_view>

#include "binary/elf_file.h"

namespace jaxstack {

// Whether the library's constants hold this text.
bool has_constant_text(const ElfFile& library, std::string_view text);

// Whether it was compiled with XLA's header for FFI handlers.
bool has_ffi_handlers(const ElfFile& library);

// The N of the newest FFI version 0.N that its handlers state. Nothing if that cannot be read, as
// from code for another CPU than x86-64.
std::optional<int> ffi_minor_version(const ElfFile& library);

// The same for the version that a PJRT plugin states.
std::optional<int> pjrt_minor_version(const ElfFile& library);

}  // namespace jaxstack
