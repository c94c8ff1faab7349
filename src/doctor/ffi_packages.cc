// Other packages' FFI handlers, against the installed jaxlib.

#include "binary/api_version.h"
#include "doctor/checks.h"
#include "wheel/portability.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

// jaxlib ships the header that it was compiled with.
std::optional<int> ffi_minor_of_jaxlib(const Package& jaxlib) {
  constexpr std::string_view kDefinition = "#define XLA_FFI_API_MINOR ";
  const std::string header = read_text(jaxlib.folder / "include/xla/ffi/api/c_api.h");
  const std::size_t at = header.find(kDefinition);
  if (at == std::string::npos) return std::nullopt;
  const std::vector<int> numbers = version_numbers(header.substr(at + kDefinition.size(), 5));
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

bool builds_on_jax(const InstalledDistribution& distribution) {
  const Strings lines = distribution.field("requires-dist");
  return std::any_of(lines.begin(), lines.end(), [](const std::string& line) {
    return contains(Strings{"jax", "jaxlib"}, requirement_name(line));
  });
}

std::optional<int> ffi_minor_of_file(const fs::path& file) {
  try {
    const MappedElf library(file);
    return has_ffi_handlers(library) ? ffi_minor_version(library) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // JAX itself does not need it.
  }
}

}  // namespace

void check_ffi_packages(const Inventory& inventory, bool thorough, Findings& findings) {
  const std::optional<int> accepted =
      inventory.jaxlib ? ffi_minor_of_jaxlib(*inventory.jaxlib) : std::nullopt;
  if (!accepted) return;
  std::uintmax_t budget = thorough ? UINTMAX_MAX : 32 << 20;
  for (const auto& [name, distribution] : inventory.distributions) {
    if (inventory.packages().contains(name) || !builds_on_jax(distribution)) continue;
    for (const RecordEntry& entry : distribution.record()) {
      if (!matches_any({"*.so", "*.so.[0-9]*"}, entry.path)) continue;
      const fs::path file = distribution.site() / entry.path;
      std::error_code absent;
      const std::uintmax_t size = fs::file_size(file, absent);
      if (absent || size > budget) continue;
      budget -= size;
      const int minor = ffi_minor_of_file(file).value_or(0);
      if (minor <= *accepted) continue;
      const std::string first = first_jaxlib_for_ffi(minor);
      // A program that does not import it is not affected.
      findings.push_back(
          {Severity::warning,
           "ffi-version",
           fmt::format("jaxlib {} will refuse the FFI handlers of {} {}", inventory.jaxlib->version,
                       name, distribution.version()),
           {fmt::format("{} is compiled for FFI 0.{}", file.string(), minor),
            fmt::format("jaxlib takes up to 0.{}", *accepted)},
           fmt::format("upgrade jax, jaxlib and any plugin{}, or build {} against this jaxlib",
                       first.empty() ? "" : " to " + first + " or later", name)});
      break;
    }
  }
}

}  // namespace jaxstack
