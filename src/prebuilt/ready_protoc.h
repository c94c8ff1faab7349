#pragma once

#include "bazel/build_spec.h"

namespace jaxstack {

// The version of the protobuf that Bazel has fetched, such as "6.31.1"; "" if it has none.
std::string pinned_protoc_version(const fs::path& output_base);

// The option with which Bazel takes a ready protoc of that version instead of building one: from
// PATH, or else from conda-forge if a client for that is on PATH. Nothing if there is none.
std::optional<std::string> ready_protoc_option(const Runner& runner, const BuildSpec& spec,
                                               const std::string& version);

}  // namespace jaxstack
