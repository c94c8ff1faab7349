#pragma once

#include <optional>
#include <string>
#include <vector>

#include "util/process.h"

namespace jaxstack {

// "7.2.0", from `.info/version`; "" if the folder holds no ROCm.
std::string rocm_version(const fs::path& root);

// What wheels and packages are named after: "60" for ROCm 6, else the major number.
std::string rocm_namespace(const std::string& version);

// `opt`/rocm, else the newest `opt`/rocm-VERSION.
std::optional<fs::path> find_system_rocm(const fs::path& opt = "/opt");

// The ROCm that pip installed, whose `rocm-sdk` is in one of these folders.
std::optional<fs::path> find_pip_rocm(const Runner& runner, const std::string& search_path);

}  // namespace jaxstack
