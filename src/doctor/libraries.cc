#include <sys/statvfs.h>

#include <set>

#include "doctor/checks.h"
#include "util/shell.h"
#include "wheel/policy.h"

namespace jaxstack {
namespace {

// The faults that concern one name.
struct Demand {
  const LoadFault* first = nullptr;
  Strings users;
  Strings versions;

  std::string describe() const {
    return fmt::format("{} is needed by {}", first->name, summarize(users, 2));
  }
};

std::vector<Demand> demands_of(const std::vector<LoadFault>& faults, LoadFault::Kind kind) {
  std::map<std::string, Demand> by_name;
  for (const LoadFault& fault : faults) {
    if (fault.kind != kind) continue;
    Demand& demand = by_name.try_emplace(fault.name, Demand{&fault, {}, {}}).first->second;
    if (!contains(demand.users, fault.needed_by.filename().string()))
      demand.users.push_back(fault.needed_by.filename());
    for (const std::string& version : fault.versions) {
      if (!contains(demand.versions, version)) demand.versions.push_back(version);
    }
  }
  std::vector<Demand> demands;
  demands.reserve(by_name.size());
  for (const auto& entry : by_name) demands.push_back(entry.second);
  return demands;
}

std::string prepend_to_library_path(const fs::path& folder) {
  return fmt::format("export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
                     shell_quote(folder.lexically_normal().string()));
}

std::string preload(const fs::path& library) {
  // A space ends an entry of LD_PRELOAD, so such a library is found by its name.
  const bool has_space = contains(library.string(), " ");
  return fmt::format(
      "{}export LD_PRELOAD={}${{LD_PRELOAD:+:$LD_PRELOAD}}",
      has_space ? prepend_to_library_path(library.parent_path()) + " && " : "",
      shell_quote((has_space ? library.filename() : library.lexically_normal()).string()));
}

std::string describe_copy(const LoadedLibrary& library) {
  return library.path.lexically_normal().string() +
         (library.found_through.empty() ? "" : ", through " + library.found_through);
}

// Libraries with the same stem, such as libamdhip64.so.6 for libamdhip64.so.7.
std::optional<fs::path> other_soname(const Inventory& inventory, LoadSimulation& simulation,
                                     const LoadFault& fault) {
  const std::string pattern = escape_pattern(fault.name.substr(0, fault.name.find(".so"))) + ".so*";
  std::vector<fs::path> candidates;
  for (const SearchPlace& place : *fault.places) {
    if (place.folder.empty()) continue;
    for (const fs::path& path : glob_paths(escape_pattern(place.folder) + "/" + pattern))
      candidates.push_back(path);
  }
  for (const fs::path& path : search_machine(inventory, pattern)) candidates.push_back(path);
  for (const fs::path& path : candidates) {
    const Linkage* linkage = simulation.linkage_of(path);
    if (linkage == nullptr || linkage->machine == EM_NONE) continue;
    const fs::path by_soname = path.parent_path() / linkage->soname;
    return (!linkage->soname.empty() && fs::exists(by_soname) ? by_soname : path)
        .lexically_normal();
  }
  return std::nullopt;
}

// The cause and the cure leave the name out, so that a machine without ROCm gets one finding and
// not twenty.
Finding explain_missing(const Inventory& inventory, LoadSimulation& simulation,
                        const std::optional<RocmInstall>& rocm, const Demand& demand) {
  const std::string& name = demand.first->name;
  const std::string vendor = gpu_vendor_of(name);
  if (const auto change = install_cuda_wheels(inventory);
      change && vendor == "CUDA" && name != "libcuda.so.1") {
    Finding finding = {Severity::fault,
                       "library-missing",
                       "the plugin will not find these libraries of CUDA",
                       {demand.describe()},
                       "",
                       *change};
    const std::vector<fs::path> elsewhere = search_machine(inventory, escape_pattern(name));
    if (elsewhere.empty()) return finding;
    // Installing would change nothing if a wheel has it already.
    if (inventory.owner_of(elsewhere[0]) == nullptr &&
        !contains(elsewhere[0].string(), "/nvidia/")) {
      finding.evidence.push_back(
          fmt::format("{} is at {}; LD_LIBRARY_PATH may name that folder instead", name,
                      elsewhere[0].string()));
      return finding;
    }
  }
  for (const fs::path& path : search_machine(inventory, escape_pattern(name))) {
    const Linkage* linkage = simulation.linkage_of(path);
    if (linkage == nullptr || linkage->machine == EM_NONE) continue;
    // The loader has been there and passed it over, as it does one for another CPU.
    if (contains(split(inventory.library_path, ":"),
                 path.parent_path().lexically_normal().string()))
      continue;
    return {Severity::fault,
            "library-elsewhere",
            "the loader does not look where these are",
            {fmt::format("{}, and is at {}", demand.describe(), path.string())},
            prepend_to_library_path(path.parent_path())};
  }
  if (const std::optional<fs::path> other = other_soname(inventory, simulation, *demand.first)) {
    if (const std::string soname = simulation.linkage_of(*other)->soname; soname == name) {
      return {Severity::fault,
              "library-link",
              "these are installed, but the links of their names are not",
              {fmt::format("{}, and is the soname of {}", demand.describe(), other->string())},
              "make the links: ldconfig -n " + shell_quote(other->parent_path().string())};
    }
    const std::string cure =
        vendor == "ROCm" && rocm
            ? cure_for_missing_rocm(inventory, rocm)
            : fmt::format(
                  "install the {} that the plugin was built for, or a plugin built for this one",
                  vendor.empty() ? "version" : vendor);
    return {Severity::fault,
            "library-soname",
            "another major version is installed in place of these",
            {fmt::format("{}, but there is {}", demand.describe(), other->string())},
            cure + "; a link from one name to the other may load, but mixes two ABIs"};
  }
  Finding finding = {Severity::fault,
                     "library-missing",
                     vendor.empty()
                         ? "these are not installed"
                         : fmt::format("these libraries of {} are not installed", vendor),
                     {demand.describe()},
                     "install the package that has them; if that is already somewhere else, add "
                     "its lib folder to LD_LIBRARY_PATH"};
  // The system's libdrm is no part of a ROCm that is there.
  if (vendor == "ROCm" && !(rocm && name.starts_with("libdrm")))
    finding.cure = cure_for_missing_rocm(inventory, rocm);
  return finding;
}

void report_missing(const Inventory& inventory, LoadSimulation& simulation,
                    const std::optional<RocmInstall>& rocm, Findings& findings) {
  struct Group {
    Finding finding;
    Strings names;
    SearchPlaces places;
  };
  std::map<std::string, Group> groups;
  for (const Demand& demand : demands_of(simulation.result().faults, LoadFault::Kind::missing)) {
    const Finding finding = explain_missing(inventory, simulation, rocm, demand);
    const auto [group, is_first] =
        groups.try_emplace(finding.id + finding.cure, Group{finding, {}, demand.first->places});
    if (!is_first) append(group->second.finding.evidence, finding.evidence);
    group->second.names.push_back(demand.first->name);
  }
  for (auto& [key, group] : groups) {
    group.finding.cause += ": " + summarize(group.names);
    append(group.finding.evidence, describe_places(group.places));
    findings.push_back(group.finding);
  }
}

// Whether that folder of LD_LIBRARY_PATH has the only copy of something that is loaded.
bool is_indispensable(const LoadSimulation& simulation, const fs::path& folder) {
  const std::vector<Binding>& bindings = simulation.result().bindings;
  return std::any_of(bindings.begin(), bindings.end(), [&](const Binding& binding) {
    return binding.found.found_through == "LD_LIBRARY_PATH" &&
           binding.found.path.parent_path().lexically_normal() == folder &&
           simulation.copies(binding.name, binding.places).size() == 1;
  });
}

std::string cure_for_hidden(const LoadSimulation& simulation, const LoadedLibrary& used,
                            const LoadedLibrary& wanted) {
  const std::string folder = used.path.parent_path().lexically_normal();
  if (used.found_through == "LD_PRELOAD") return "take it out of LD_PRELOAD";
  if (used.found_through == "LD_LIBRARY_PATH" && !is_indispensable(simulation, folder) &&
      !fs::exists(fs::path(folder) / "libcuda.so.1"))
    return fmt::format("take {} out of LD_LIBRARY_PATH", folder);
  return preload(wanted.path);
}

Finding explain_too_old(const Inventory& inventory, LoadSimulation& simulation,
                        const Demand& demand) {
  const LoadFault& fault = *demand.first;
  const std::string versions = summarize(demand.versions);
  const auto is_enough = [&](const Linkage* linkage) {
    return linkage != nullptr && std::all_of(demand.versions.begin(), demand.versions.end(),
                                             [&](const std::string& version) {
                                               return contains(linkage->versions, version);
                                             });
  };
  Strings evidence = {fmt::format("{} needs {}", summarize(demand.users, 2), versions),
                      "the loader takes " + describe_copy(fault.found)};
  for (const LoadedLibrary& copy : simulation.copies(fault.name, fault.places)) {
    if (!is_enough(&copy.file->linkage)) continue;
    evidence.push_back("a copy that would do is " + describe_copy(copy));
    return {Severity::fault, "library-hidden",
            fmt::format("an older {}, without {}, hides a newer one", fault.name, versions),
            evidence, cure_for_hidden(simulation, fault.found, copy)};
  }
  std::string cure =
      fmt::format("install a newer {}, or build the plugin on this system", fault.name);
  // Only the loader's own glibc works with it.
  const bool is_glibc = demand.versions[0].starts_with("GLIBC_");
  if (is_glibc) cure = "use a newer Linux or a container, or a build for an older manylinux";
  for (const fs::path& path : search_machine(inventory, escape_pattern(fault.name))) {
    if (is_glibc || !is_enough(simulation.linkage_of(path))) continue;
    evidence.push_back("a copy that would do is " + path.string());
    cure = preload(path);
    break;
  }
  return {Severity::fault, "library-too-old",
          fmt::format("{} is too old: it lacks {}", fault.name, versions), evidence, cure};
}

// A symbol is missing from the copy of a library that was loaded, or from all that the user needs.
Finding explain_symbols(const Inventory& inventory, LoadSimulation& simulation,
                        const LoadFault& fault) {
  const std::string user = fault.needed_by.filename();
  const Linkage& linkage = *simulation.linkage_of(fault.needed_by);
  // XLA opens a backend lazily, so only a call would fail.
  const bool is_lazy = matches_any({"xla_*_plugin.so"}, user) && !linkage.binds_now;
  Finding finding = {
      is_lazy ? Severity::warning : Severity::fault,
      "undefined-symbol",
      fmt::format("{} needs symbols that nothing defines: {}", user, summarize(fault.symbols)),
      {"it is " + fault.needed_by.lexically_normal().string()},
      "link it again with the library that defines them, or install it and what it "
      "needs from one release"};
  const InstalledDistribution* provider = nullptr;
  for (const Binding& binding : simulation.result().bindings) {
    if (binding.needed_by != fault.needed_by || (!fault.name.empty() && binding.name != fault.name))
      continue;
    for (const LoadedLibrary& copy : simulation.copies(binding.name, binding.places)) {
      if (!simulation.defines(copy.path, fault.symbols[0])) continue;
      finding.cause = fmt::format("an older {}, without {}, hides a newer one", binding.name,
                                  summarize(fault.symbols));
      finding.evidence = {"the loader takes " + describe_copy(binding.found),
                          user + " would load with " + describe_copy(copy)};
      finding.cure = cure_for_hidden(simulation, binding.found, copy);
      return finding;
    }
    if (fault.name.empty()) continue;
    finding.evidence.push_back("they should be in " + describe_copy(binding.found));
    provider = inventory.owner_of(binding.found.path);
  }
  const InstalledDistribution* owner = inventory.owner_of(fault.needed_by);
  if (provider != nullptr && provider != owner) {
    finding.cure.clear();
    finding.packages.install = {fmt::format("{}>{}", provider->name(), provider->version())};
  } else if (owner != nullptr && fault.name.empty() &&
             (owner->is_from_conda() || !owner->is_from_file())) {
    cure_by_reinstalling(*owner, finding);
  }
  return finding;
}

// What the kernel or glibc refuses, although every library is there.
void report_refusals(const Inventory& inventory, LoadSimulation& simulation, Findings& findings) {
  const bool is_strict =
      version_numbers(replace_all(inventory.libc, "glibc ", "")) >= std::vector{2, 41} &&
      !contains(inventory.variables.get("GLIBC_TUNABLES"), "glibc.rtld.execstack=2");
  Strings stacks;
  Strings unexecutable;
  for (const fs::path& library : simulation.opened()) {
    const Linkage* linkage = simulation.linkage_of(library);
    if (is_strict && linkage != nullptr && linkage->needs_executable_stack)
      stacks.push_back(shell_quote(library.string()));
    struct statvfs disk {};
    if (statvfs(library.c_str(), &disk) == 0 && (disk.f_flag & ST_NOEXEC) != 0)
      unexecutable.push_back(library);
  }
  if (!stacks.empty()) {
    findings.push_back({Severity::fault, "executable-stack",
                        inventory.libc + " refuses libraries that ask for an executable stack",
                        stacks, "patchelf --clear-execstack " + join(stacks, " ")});
  }
  if (!unexecutable.empty()) {
    findings.push_back({Severity::fault,
                        "noexec",
                        "libraries lie on a file system that is mounted with noexec",
                        {summarize(unexecutable, 1)},
                        "make the environment on another file system"});
  }
}

// A copy that loads, but is not the one that its user was shipped or linked with.
void report_hidden(LoadSimulation& simulation, Findings& findings) {
  std::set<std::string> seen;
  for (const LoadFault& fault : simulation.result().faults) seen.insert(fault.name);
  for (const Binding& binding : simulation.result().bindings) {
    const std::string user = binding.needed_by.filename();
    auto own = std::make_shared<std::vector<SearchPlace>>(*binding.places);
    std::erase_if(
        *own, [&](const SearchPlace& place) { return !place.reason.ends_with("PATH of " + user); });
    // The compiler's runtime is the same wherever it has the versions.
    if (own->empty() || matches_any({"libstdc++.*", "libgcc_s.*"}, binding.name) ||
        seen.contains(binding.name))
      continue;
    const std::vector<LoadedLibrary> intended = simulation.copies(binding.name, own);
    const auto is_used = [&](const LoadedLibrary& copy) { return copy.file == binding.found.file; };
    if (intended.empty() || std::any_of(intended.begin(), intended.end(), is_used)) continue;
    seen.insert(binding.name);
    findings.push_back(
        {Severity::warning,
         "library-hidden",
         fmt::format("another {} hides the one that {} points to", binding.name, user),
         {"the loader takes " + describe_copy(binding.found),
          "it hides " + describe_copy(intended[0])},
         "unless that is meant, " + cure_for_hidden(simulation, binding.found, intended[0])});
  }
}

}  // namespace

void check_libraries(const Inventory& inventory, LoadSimulation& simulation,
                     const std::optional<RocmInstall>& rocm, Findings& findings) {
  report_missing(inventory, simulation, rocm, findings);
  const std::vector<LoadFault>& faults = simulation.result().faults;
  for (const Demand& demand : demands_of(faults, LoadFault::Kind::damaged)) {
    const LoadedLibrary& found = demand.first->found;
    findings.push_back({Severity::fault,
                        "library-damaged",
                        demand.first->name + " cannot be loaded",
                        {found.file->damage.empty() ? found.path.string() + " is for another CPU"
                                                    : found.file->damage},
                        "install the package that it belongs to again"});
    if (const InstalledDistribution* owner = inventory.owner_of(found.path))
      cure_by_reinstalling(*owner, findings.back());
  }
  for (const Demand& demand : demands_of(faults, LoadFault::Kind::version)) {
    findings.push_back(explain_too_old(inventory, simulation, demand));
  }
  std::set<fs::path> users;
  for (const LoadFault& fault : faults) {
    if (fault.kind == LoadFault::Kind::symbol &&
        users.insert(fault.needed_by.lexically_normal()).second)
      findings.push_back(explain_symbols(inventory, simulation, fault));
  }
  report_refusals(inventory, simulation, findings);
  report_hidden(simulation, findings);
}

}  // namespace jaxstack
