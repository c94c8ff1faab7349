#include "loop/compilation_cache.h"

#include <regex>

#include "bazel/artifacts.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// The place may be a URL, or come from an outer `jaxstack run`.
std::string place_for_build(std::string place, const std::string& build, bool is_file = false) {
  if (const std::size_t outer = place.rfind("jaxstack-");
      outer != std::string::npos && outer > 0 && place.size() - outer == 9 + build.size())
    place.resize(outer - 1);
  return fmt::format("{}{}jaxstack-{}", place.substr(0, place.find_last_not_of('/') + 1),
                     is_file ? '.' : '/', build);
}

std::string flags_for_build(std::string flags, const std::string& build) {
  static const std::regex cache(R"((--xla_\w{0,99}cache_(dir|file)=)(["']?))");
  std::smatch match;
  for (std::size_t from = 0; std::regex_search(flags.cbegin() + static_cast<std::ptrdiff_t>(from),
                                               flags.cend(), match, cache);) {
    from += static_cast<std::size_t>(match.position() + match.length());
    const std::size_t end =
        flags.find_first_of(match.length(3) == 0 ? " \t\r\n" : match.str(3), from);
    const std::string place = flags.substr(from, end - from);
    if (!place.empty())
      flags.replace(from, place.size(), place_for_build(place, build, match.str(2) == "file"));
  }
  return flags;
}

}  // namespace

Variables compilation_cache_variables(const std::map<std::string, std::string>& files,
                                      const Variables& shell) {
  std::string libraries;
  for (const auto& [path, sha256] : files) {
    if (could_be_library(path)) libraries += fmt::format("{} {}\n", path, sha256);
  }
  if (libraries.empty()) return {};
  const std::string build = sha256(libraries).substr(0, 16);
  Variables variables = {{"JAXSTACK_BUILD_ID", build}};
  for (const auto& [name, value] : shell) {
    if (value.empty()) continue;
    if (name == "JAX_COMPILATION_CACHE_DIR" || name == "TF_XLA_HSACO_CACHE_DIR")
      variables[name] = place_for_build(value, build);
    if (name == "XLA_FLAGS" && contains(value, "cache_"))
      variables[name] = flags_for_build(value, build);
  }
  return variables;
}

}  // namespace jaxstack
