#include "wheel/verdict.h"

#include "binary/loader.h"

namespace jaxstack {
namespace {

// Loads each binary, as a process with nothing else on its disk would.
std::map<std::string, Strings> unresolved_libraries(const WheelContents& wheel) {
  const fs::path root = "/wheel/site-packages";
  std::map<fs::path, LibraryFile> files;
  std::set<std::string> needed;
  for (const WheelBinary& binary : wheel.binaries) {
    files[root / installed_path(binary.path)] = {binary.path, binary.linkage};
    needed.insert(binary.linkage.needed.begin(), binary.linkage.needed.end());
  }
  const LibraryLookup lookup = [&](const fs::path& path) {
    const auto found = files.find(path.lexically_normal());
    return found == files.end() ? nullptr : &found->second;
  };
  std::map<std::string, Strings> unresolved;
  std::set<std::string> reached;
  // A dependency may rely on the RPATH of its user, so users go first.
  for (const bool dependencies : {false, true}) {
    for (const auto& [path, file] : files) {
      if (needed.contains(path.filename()) != dependencies || reached.contains(file.identity))
        continue;
      const LoadResult result = Loader({}, lookup, file.linkage.machine).open(path);
      for (const Binding& binding : result.bindings) reached.insert(binding.found.file->identity);
      for (const LoadFault& fault : result.faults) {
        if (fault.kind != LoadFault::Kind::missing) continue;
        Strings& users = unresolved[fault.name];
        const std::string& user = lookup(fault.needed_by)->identity;
        if (!contains(users, user)) users.push_back(user);
      }
    }
  }
  return unresolved;
}

std::vector<Limit> limits_of(const WheelBinary& binary, const Policies& policies) {
  std::vector<Limit> limits;
  for (const NeededVersion& need : binary.linkage.version_needs) {
    if (need.library.starts_with("ld-linux")) continue;
    const auto symbol = binary.symbol_of_version.find(need.name);
    limits.push_back({policies.for_version(need.name), binary.path, need.name,
                      symbol == binary.symbol_of_version.end() ? "" : symbol->second});
  }
  for (const std::string& symbol : binary.restricted_imports) {
    if (symbol == "PyFPE_jbuf")
      limits.push_back({Policies::kNever, binary.path, "Python's fpectl", symbol});
    for (const std::string& library : binary.linkage.needed) {
      limits.push_back({policies.for_symbol(library, symbol), binary.path, library, symbol});
    }
  }
  if (binary.linkage.isa_level > 1) {
    limits.push_back(
        {Policies::kNever, binary.path, fmt::format("x86-64-v{}", binary.linkage.isa_level), ""});
  }
  return limits;
}

}  // namespace

std::string Limit::describe() const {
  return symbol.empty() ? fmt::format("{} needs {}", file, what)
                        : fmt::format("{} needs {} ({})", file, symbol, what);
}

std::optional<Verdict> Verdict::of(const WheelContents& wheel, const Strings& excludes) {
  if (wheel.architecture.empty()) return std::nullopt;
  const std::optional<Policies> policies = Policies::of(wheel.architecture);
  if (!policies) {
    throw Error(fmt::format("{} is for {}, and only x86_64 and aarch64 can be judged",
                            wheel.file.string(), wheel.architecture),
                "use auditwheel for it");
  }
  Verdict verdict = {*policies, {}, {}, 0};
  std::map<std::string, Limit> limits;  // One example of each.
  for (const WheelBinary& binary : wheel.binaries) {
    verdict.isa_level = std::max(verdict.isa_level, binary.linkage.isa_level);
    for (const Limit& limit : limits_of(binary, *policies)) {
      if (limit.glibc > policies->oldest())
        limits.emplace(limit.what + (limit.what.starts_with("lib") ? limit.symbol : ""), limit);
    }
  }
  for (const auto& [name, users] : unresolved_libraries(wheel)) {
    const int glibc = policies->for_library(name);
    if (glibc == Policies::kNever) {
      verdict.external[name] = {gpu_vendor_of(name), matches_any(excludes, name), users};
    } else if (glibc > policies->oldest() && !matches_any(excludes, name)) {
      limits[name] = {glibc, users[0], name, ""};
    }
  }
  for (const auto& entry : limits) verdict.limits.push_back(entry.second);
  // Within a policy, the highest version of a family is the one to name.
  const auto rank = [](const Limit& limit) {
    return std::pair(limit.glibc, version_numbers(limit.what.substr(limit.what.find('_') + 1)));
  };
  std::stable_sort(verdict.limits.begin(), verdict.limits.end(),
                   [&](const Limit& a, const Limit& b) { return rank(a) > rank(b); });
  return verdict;
}

std::string Verdict::platform() const {
  const bool self_contained = std::all_of(external.begin(), external.end(),
                                          [](const auto& entry) { return entry.second.excluded; });
  return policies.tag(self_contained ? glibc() : Policies::kNever);
}

std::string Verdict::best_platform() const {
  return policies.tag(strays().empty() ? glibc() : Policies::kNever);
}

Strings Verdict::strays() const {
  Strings names;
  for (const auto& [name, library] : external) {
    if (library.is_stray()) names.push_back(name);
  }
  return names;
}

Strings Verdict::objections(int policy) const {
  Strings reasons;
  if (policy == Policies::kNever) return reasons;
  for (const std::string& name : strays()) {
    reasons.push_back(
        fmt::format("{} needs {}, which is neither found in the wheel nor part of manylinux",
                    summarize(external.at(name).needed_by, 1), name));
  }
  for (const Limit& limit : limits) {
    if (limit.glibc <= policy) break;
    reasons.push_back(fmt::format("{}, which {}", limit.describe(),
                                  limit.glibc == Policies::kNever
                                      ? "no manylinux allows"
                                      : "takes " + policies.tag(limit.glibc)));
  }
  return reasons;
}

}  // namespace jaxstack
