#pragma once

#include "xla/ffi/api/c_api.h"

// What the kernel library exports to the Python module.
extern "C" [[gnu::visibility("default")]] XLA_FFI_Error* Scale(XLA_FFI_CallFrame* call_frame);
