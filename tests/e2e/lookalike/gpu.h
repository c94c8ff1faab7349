#pragma once

// For editors and linters; in a build, Bazel generates this file.
#define GPU_TARGETS ""
