#pragma once

#include <map>
#include <memory>
#include <string>

#include "binary/elf_file.h"
#include "doctor/inventory.h"

namespace jaxstack {

// What the files of a plugin's PJRT half say that it does. They are read when first asked about.
class PluginFacts {
 public:
  PluginFacts(const Inventory& inventory, const PluginPackage& pjrt);

  // Whether its library holds this text: a message, a path, or a variable's name.
  bool has_text(const std::string& text) const;
  // Whether its library or its Python names the variable.
  bool knows_variable(const std::string& name) const;
  // The Python that runs as it starts: its own, and the part of jax that counts GPUs for it.
  const std::string& start_up_code() const { return start_up_code_; }
  // "7.14.0"; "" if nothing says.
  std::string built_for_rocm() const;

 private:
  const InstalledDistribution* distribution_ = nullptr;
  std::string start_up_code_;
  std::unique_ptr<MappedElf> library_;  // Null if it is absent or damaged.
  mutable std::map<std::string, bool> answers_;
};

// Those of the first ROCm plugin; null if there is none.
std::unique_ptr<PluginFacts> rocm_plugin_facts(const Inventory& inventory);

}  // namespace jaxstack
