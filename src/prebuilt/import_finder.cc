#include "prebuilt/import_finder.h"

#include <unordered_map>

#include "host/system_loader.h"

namespace jaxstack {
namespace {

using OfferedVersions = std::unordered_map<std::string, NeededVersion>;

// Of several versions, a link takes the newest.
void add_exports(const Binding& binding, OfferedVersions& offered) {
  const auto numbers = [](std::string_view version) {
    return version_numbers(version.substr(version.rfind('_') + 1));
  };
  for_each_export(ElfFile(binding.found.path), binding.found.file->linkage,
                  [&](std::string_view name, std::string_view version) {
                    if (version.ends_with("_PRIVATE")) return;
                    const NeededVersion found = {binding.name, std::string(version)};
                    NeededVersion& known =
                        offered.try_emplace(std::string(name), found).first->second;
                    if (known.library == found.library && numbers(version) > numbers(known.name))
                      known = found;
                  });
}

OfferedVersions offered_to(const Runner& runner, const fs::path& python,
                           const fs::path& installed) {
  DiskLibraries disk;
  LoaderSetup setup = system_loader_setup(runner, python);
  setup.library_path = environment_variable("LD_LIBRARY_PATH");
  OfferedVersions offered;
  // A ROCm that is missing here is a fault of the load, but leaves the other bindings.
  for (const Binding& binding : Loader(setup, disk.lookup(), EM_X86_64).open(installed).bindings)
    add_exports(binding, offered);
  // The library need not name what the interpreter has loaded for all.
  for (const Binding& binding :
       Loader(setup, disk.lookup(), EM_X86_64).open(fs::canonical(python)).bindings) {
    if (matches_any({"lib[cm].so*", "ld-linux*"}, binding.name)) add_exports(binding, offered);
  }
  return offered;
}

}  // namespace

ImportFinder import_finder(const Runner& runner, const fs::path& python,
                           const fs::path& installed) {
  return [&runner, python, installed, offered = std::optional<OfferedVersions>()](
             const std::string& name) mutable -> std::optional<DynamicSymbol> {
    // The interpreter offers these to every library.
    if (matches_any({"Py[A-Z_]*", "_Py[A-Z_]*"}, name)) return DynamicSymbol();
    if (!offered) offered = offered_to(runner, python, installed);
    const auto found = offered->find(name);
    if (found == offered->end()) return std::nullopt;
    return DynamicSymbol{{}, found->second.name.empty() ? NeededVersion() : found->second};
  };
}

}  // namespace jaxstack
