#include "wheel/portability.h"

#include "wheel/requirement.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

// The first release with each minor version of an interface. These are history, and do not change;
// a later version is known to need a later release than the last.
using FirstReleases = std::map<int, std::string>;

// From the headers in jaxlib's wheels.
const FirstReleases& ffi_releases() {
  static const FirstReleases releases = {{1, "0.4.32"}, {2, "0.8.1"},  {3, "0.9.1"},
                                         {4, "0.11.1"}, {5, "0.12.0"}, {6, "0.12.2"}};
  return releases;
}

// From XLA's branches for JAX's releases, and from the published plugins.
const FirstReleases& pjrt_releases() {
  static const FirstReleases releases = {
      {68, "0.6.0"},   {75, "0.7.1"},   {80, "0.8.0"},   {85, "0.8.2"},   {90, "0.9.0"},
      {96, "0.9.1"},   {100, "0.9.2"},  {104, "0.10.0"}, {108, "0.10.1"}, {112, "0.10.2"},
      {114, "0.11.0"}, {115, "0.11.2"}, {118, "0.12.1"}};
  return releases;
}

std::string digits_after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? ""
                                      : dotted(version_numbers(text.substr(at + mark.size(), 20)));
}

// What the wheel asks of jaxlib. jax brings the jaxlib of its own release, or the one before.
struct JaxlibDemand {
  Strings lines;
  Strings specifiers;

  explicit JaxlibDemand(const WheelInfo& info) {
    for (const std::string& line : info.requirements) {
      const Requirement wanted = Requirement::parse(line);
      if (wanted.name != "jax" && wanted.name != "jaxlib") continue;
      lines.push_back(wanted.name + wanted.specifiers);
      if (!wanted.specifiers.empty()) specifiers.push_back(wanted.specifiers);
    }
  }

  bool allows(const std::string& clause) const {
    constexpr std::size_t kMostToSolve = 1024;
    const std::string all = join(specifiers, ",");
    return all.empty() || (all.size() <= kMostToSolve && can_be_satisfied(all + "," + clause));
  }

  std::string describe() const {
    return lines.empty() ? "it requires neither jax nor jaxlib"
                         : "it requires only " + join(lines, " and ");
  }
};

void check_ffi_version(const WheelContents& wheel, Portability& found) {
  const JaxlibDemand demand(wheel.info);
  const WheelBinary* newest = nullptr;
  for (const WheelBinary& binary : wheel.binaries) {
    if (binary.has_ffi && (newest == nullptr || binary.ffi_minor > newest->ffi_minor))
      newest = &binary;
  }
  if (newest == nullptr) return;
  if (newest->ffi_minor == 0) {
    found.warnings.push_back(
        fmt::format("the FFI version of {} cannot be read; require the jaxlib whose headers it was "
                    "compiled with",
                    newest->path));
    return;
  }
  const std::string first = first_jaxlib_for_ffi(newest->ffi_minor);
  const std::string& last = ffi_releases().rbegin()->second;
  if (!demand.allows(first.empty() ? "<=" + last : "<" + first)) return;
  // The oldest version that can be told from none is older than any JAX in use.
  if (newest->ffi_minor == 1 && demand.specifiers.empty()) return;
  (demand.lines.empty() ? found.warnings : found.problems)
      .push_back(fmt::format(
          "{} has handlers for FFI 0.{}, which {}, but {}; require {}, or compile with "
          "the headers of the oldest jaxlib that it accepts",
          newest->path, newest->ffi_minor,
          first.empty() ? "jaxlib " + last + " still refuses" : "jaxlib refuses before " + first,
          demand.describe(),
          first.empty() ? "the jaxlib that it was built with" : "jaxlib>=" + first));
}

void check_pjrt_version(const WheelContents& wheel, Portability& found) {
  constexpr int kOldestAccepted = 29;  // XLA's kMinPjRtMinor.
  const JaxlibDemand demand(wheel.info);
  for (const WheelBinary& binary : wheel.binaries) {
    if (binary.pjrt_minor == 0) continue;
    if (binary.pjrt_minor < kOldestAccepted) {
      found.problems.push_back(
          fmt::format("{} is a plugin of PJRT 0.{}, and jaxlib refuses any before 0.{}",
                      binary.path, binary.pjrt_minor, kOldestAccepted));
    }
    // The newest release that is surely older than the plugin.
    const auto enough = pjrt_releases().lower_bound(binary.pjrt_minor);
    if (enough == pjrt_releases().begin()) continue;
    const auto& [minor, release] = *std::prev(enough);
    if (!demand.allows("<=" + release)) continue;
    // It depends on which structs have grown, and on how strictly the plugin checks them.
    found.warnings.push_back(fmt::format(
        "{} is a plugin of PJRT 0.{}, but {}, and jaxlib {} has 0.{}; a plugin may refuse the "
        "smaller structs of an older jaxlib, so require {}",
        binary.path, binary.pjrt_minor, demand.describe(), release, minor,
        enough == pjrt_releases().end() ? "the jaxlib that it was built with"
                                        : "jaxlib>=" + enough->second));
  }
}

// The LLVM that AMD's compiler is at least, in a ROCm of that version.
int oldest_llvm_of(const std::vector<int>& rocm) {
  return rocm >= std::vector{7, 14} ? 23 : rocm >= std::vector{7} ? 20 : 0;
}

void check_rocm_compiler_of(const WheelContents& wheel, Portability& found) {
  std::string named = stated_rocm(wheel.info.summary, wheel.info.version);
  if (named.empty()) named = digits_after(wheel.info.distribution, "rocm");
  const std::vector<int> rocm = version_numbers(named == "60" ? "6" : named);
  std::map<std::string, std::string> compilers;  // One file of each.
  Strings runtimes;
  for (const WheelBinary& binary : wheel.binaries) {
    for (const std::string& line : split(binary.compilers, {"\0", 1})) {
      if (contains(line, "AMD clang") && !binary.gpu_targets.empty())
        compilers.emplace(line, binary.path);
    }
    for (const std::string& name : binary.linkage.needed) {
      const std::vector<int> major = version_numbers(digits_after(name, "libamdhip64.so."));
      // ROCm 10 has kept the name of ROCm 7's.
      if (major.empty() || rocm.empty() || contains(runtimes, name) ||
          std::min(major[0], 7) == std::min(rocm[0], 7))
        continue;
      runtimes.push_back(name);
      found.problems.push_back(
          fmt::format("it names ROCm {}, but {} needs {}", dotted(rocm), binary.path, name));
    }
  }
  if (compilers.size() > 1) {
    found.warnings.push_back(fmt::format(
        "its GPU code comes from {} of AMD's compilers; `readelf -p .comment {}` names them",
        compilers.size(), compilers.rbegin()->second));
  }
  for (const auto& [line, path] : compilers) {
    if (rocm.empty()) break;
    std::vector<int> own = version_numbers(rocm_of_compiler(line));
    const std::vector<int> llvm = version_numbers(digits_after(line, "clang version "));
    const std::string compiler =
        own.empty() ? "AMD's Clang " + dotted(llvm) : "the Clang of ROCm " + dotted(own);
    const std::string text = fmt::format(
        "it names ROCm {}, but the GPU code of {} was compiled by {}; build it with the hipcc of "
        "the ROCm that it names",
        dotted(rocm), path, compiler);
    own.resize(std::min({own.size(), rocm.size(), std::size_t{2}}));
    if (own.empty() ? !llvm.empty() && llvm[0] < oldest_llvm_of(rocm) : own[0] != rocm[0]) {
      found.problems.push_back(text);
    } else if (!std::equal(own.begin(), own.end(), rocm.begin())) {
      found.warnings.push_back(text);
    }
  }
}

void check_cuda_compiler_of(const WheelContents& wheel, Portability& found) {
  std::vector<int> named;
  for (const char* mark : {"cuda", "-cu", "+cu"}) {
    for (const std::string& text : {wheel.info.distribution, wheel.info.version}) {
      if (named.empty()) named = version_numbers(digits_after(text, mark));
    }
  }
  if (named.empty()) return;
  // "cu128" is CUDA 12.8.
  const int cuda = named[0] >= 100 ? named[0] / 10 : named[0];
  // PTX 8 came with CUDA 12, and each major version since with the next.
  constexpr int kCudaAheadOfPtx = 4;
  for (const WheelBinary& binary : wheel.binaries) {
    if (binary.ptx_major + kCudaAheadOfPtx > cuda && binary.ptx_major > 0) {
      found.problems.push_back(
          fmt::format("it names CUDA {0}, but the PTX of {1} is from the compiler of CUDA {2}, "
                      "which the driver of CUDA {0} cannot read",
                      cuda, binary.path, binary.ptx_major + kCudaAheadOfPtx));
      return;
    }
    for (const std::string& name : binary.linkage.needed) {
      const std::vector<int> major = version_numbers(digits_after(name, "libcudart.so."));
      if (major.empty() || major[0] == cuda) continue;
      found.problems.push_back(
          fmt::format("it names CUDA {}, but {} needs {}", cuda, binary.path, name));
      return;
    }
  }
}

// A required wheel, or one of an extra, whose name says that it has this library.
std::string required_provider(const WheelInfo& info, const std::string& library,
                              const std::string& vendor) {
  Strings lines = info.requirements;
  for (const auto& extra : info.extras) append(lines, extra.second);
  const std::string stem =
      lower(library.substr(0, library.find('.'))).substr(library.starts_with("lib") ? 3 : 0);
  for (const std::string& line : lines) {
    std::string name = requirement_name(line);
    const std::string part = stem == "cudart"     ? "cuda-runtime"
                             : stem == "cublaslt" ? "cublas"
                                                  : stem;
    if (vendor == "CUDA" ? name.starts_with("nvidia-") && contains(name, part)
                         : vendor == "ROCm" && matches_any({"rocm", "rocm-sdk-*"}, name))
      return name;
  }
  return "";
}

void check_external_libraries(const WheelContents& wheel, const Verdict& verdict,
                              Portability& found) {
  std::map<std::string, Strings> libraries;  // By what is to be said of them.
  for (const auto& entry : verdict.external) {
    const std::string& name = entry.first;
    const ExternalLibrary& library = entry.second;
    if (library.excluded) continue;
    const Strings folders = search_folders(wheel, library);
    const auto has_folder = [&](const Strings& patterns) {
      return std::any_of(folders.begin(), folders.end(),
                         [&](const std::string& folder) { return matches_any(patterns, folder); });
    };
    const auto own = std::find_if(
        wheel.binaries.begin(), wheel.binaries.end(),
        [&](const WheelBinary& binary) { return fs::path(binary.path).filename() == name; });
    const std::string provider = required_provider(wheel.info, name, library.vendor);
    std::string text;
    if (own != wheel.binaries.end()) {
      text = fmt::format(
          "it is in {}, where the RUNPATH of its user does not lead; add that folder, from $ORIGIN",
          fs::path(own->path).parent_path().string());
    } else if (!provider.empty() &&
               !has_folder({"site-packages/nvidia/*", "site-packages/*rocm*"})) {
      text = fmt::format(
          "pip puts it into the folder of {}, where no RUNPATH leads; add that folder, from "
          "$ORIGIN, unless your Python loads it first",
          provider);
    } else if (!folders.empty() && !has_folder({"site-packages/*", "/opt/*", "/usr/*", "/lib*"})) {
      text = fmt::format("its RUNPATH leads only to {}, which other machines will not have",
                         summarize(folders, 1));
    } else if (library.is_stray() && !has_folder({"site-packages/*"})) {
      text =
          "no RUNPATH leads to another wheel, so the machine must have it; bundle it with "
          "`auditwheel repair`";
    }
    if (!text.empty()) libraries[text].push_back(name);
  }
  for (const auto& [text, names] : libraries)
    found.warnings.push_back(fmt::format("{} may not be found: {}", summarize(names), text));
}

}  // namespace

Portability Portability::of(const WheelContents& wheel, const Verdict& verdict) {
  Portability found;
  check_ffi_version(wheel, found);
  check_pjrt_version(wheel, found);
  check_rocm_compiler_of(wheel, found);
  check_cuda_compiler_of(wheel, found);
  check_external_libraries(wheel, verdict, found);
  return found;
}

Strings search_folders(const WheelContents& wheel, const ExternalLibrary& library) {
  const fs::path site = "/prefix/lib/python/site-packages";
  Strings folders;
  std::set<std::string> seen;
  for (const WheelBinary& binary : wheel.binaries) {
    // An RPATH also serves the libraries that its own needs.
    if (!contains(library.needed_by, binary.path) && binary.linkage.search_path.tag != DT_RPATH)
      continue;
    const std::string path = installed_path(binary.path);
    const fs::path origin = (site / path).parent_path();
    const fs::path package = site / path.substr(0, path.find('/'));
    for (const std::string& entry : split(binary.linkage.search_path.value, ":")) {
      const fs::path folder = fs::path(replace_all(replace_all(entry, "${ORIGIN}", origin.string()),
                                                   "$ORIGIN", origin.string()))
                                  .lexically_normal();
      // Bazel's own entries lead nowhere once a library has left its output tree.
      if (contains(entry, "_solib_") || contains(entry, ".runfiles") ||
          (contains(entry, "ORIGIN") && (!lies_in(folder, site) || lies_in(folder, package))))
        continue;
      const std::string shown = relative_inside(folder, site.parent_path());
      if (seen.insert(shown).second) folders.push_back(shown);
    }
  }
  return folders;
}

std::string first_jaxlib_for_ffi(int minor) {
  return ffi_releases().contains(minor) ? ffi_releases().at(minor) : "";
}

std::string stated_rocm(const std::string& summary, const std::string& version) {
  const std::string stated = digits_after(summary, "ROCm:");
  return stated.empty() ? digits_after(version, "+rocm") : stated;
}

std::string rocm_of_compiler(std::string_view comment) { return digits_after(comment, " roc-"); }

}  // namespace jaxstack
