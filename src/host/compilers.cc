#include "host/compilers.h"

#include <sys/utsname.h>

#include <map>

namespace jaxstack {

std::optional<fs::path> find_clang(const std::string& search_path, const fs::path& lib) {
  std::optional<fs::path> of_rocm;
  if (const std::optional<fs::path> on_path = find_program("clang", search_path)) {
    // A link to ccache is no compiler once resolved.
    fs::path resolved = fs::canonical(*on_path);
    const bool is_rocms =
        matches_any({"*/rocm/*llvm/bin/*", "*/rocm-[0-9]*/*llvm/bin/*", "*/_rocm_sdk_*"}, resolved);
    if (is_rocms) of_rocm = resolved;
    if (resolved.filename().string().starts_with("clang") && !is_rocms) return resolved;
  }
  std::map<std::vector<int>, fs::path> by_version;
  for (const fs::path& folder : list_directory(lib)) {
    const std::string name = folder.filename();
    if (name.starts_with("llvm-") && find_program(folder / "bin/clang", "")) {
      by_version[version_numbers(name.substr(5))] = fs::canonical(folder / "bin/clang");
    }
  }
  return by_version.empty() ? of_rocm : std::optional(by_version.rbegin()->second);
}

Strings address_sanitizer_runtime(const Runner& runner, const std::string& compiler) {
  const auto locate = [&](const std::string& name) {
    const fs::path file = trim(runner.query({{compiler, "-print-file-name=" + name}}).out);
    return file.is_absolute() && fs::exists(file) ? fs::canonical(file).string() : "";
  };
  utsname system{};
  uname(&system);
  const bool is_clang = contains(runner.query({{compiler, "--version"}}).out, "clang");
  const Strings names = is_clang ? Strings{fmt::format("libclang_rt.asan-{}.so", system.machine),
                                           "libclang_rt.asan.so"}
                                 : Strings{"libasan.so"};
  for (const std::string& name : names) {
    // The runtime looks up C++'s `throw` as it starts.
    if (std::string found = locate(name); !found.empty()) return {found, "libstdc++.so.6"};
  }
  throw Error(fmt::format("{} has no AddressSanitizer runtime ({})", compiler, names[0]),
              is_clang ? "install libclang-rt-dev of its version" : "install libasan");
}

}  // namespace jaxstack
