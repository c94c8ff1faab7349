#include "doctor/plugin_facts.h"

#include "binary/api_version.h"
#include "wheel/portability.h"

namespace jaxstack {
namespace {

std::string python_function_text(const fs::path& file, const std::string& name) {
  const std::string text = read_text(file);
  const std::size_t start = text.find("\ndef " + name + "(");
  return start == std::string::npos ? ""
                                    : text.substr(start, text.find("\ndef ", start + 1) - start);
}

}  // namespace

PluginFacts::PluginFacts(const Inventory& inventory, const PluginPackage& pjrt)
    : start_up_code_(read_text(pjrt.folder / "__init__.py")) {
  if (const auto found = inventory.distributions.find(pjrt.distribution());
      found != inventory.distributions.end())
    distribution_ = &found->second;
  const std::string counter = "num_available_amd_gpus";
  if (inventory.jax && contains(start_up_code_, counter))
    start_up_code_ +=
        python_function_text(inventory.jax->folder / "_src/hardware_utils.py", counter);
  try {
    auto library = std::make_unique<MappedElf>(
        pjrt.folder / fmt::format("xla_{}_plugin.so", pjrt.vendor.backend));
    library->text(library->find_section(".rodata"));
    library->comment();
    library_ = std::move(library);
  } catch (const Error&) {
    return;  // The check of the libraries reports it.
  }
}

bool PluginFacts::has_text(const std::string& text) const {
  const auto [answer, is_new] = answers_.try_emplace(text);
  if (is_new) answer->second = library_ && has_constant_text(*library_, text);
  return answer->second;
}

bool PluginFacts::knows_variable(const std::string& name) const {
  return contains(start_up_code_, '"' + name + '"') || contains(start_up_code_, "'" + name + "'") ||
         has_text(name + '\0');
}

std::string PluginFacts::built_for_rocm() const {
  const std::string stated =
      distribution_ == nullptr
          ? ""
          : stated_rocm(join(distribution_->field("summary"), " "), distribution_->version());
  return stated.empty() && library_ ? rocm_of_compiler(library_->comment()) : stated;
}

std::unique_ptr<PluginFacts> rocm_plugin_facts(const Inventory& inventory) {
  for (const PluginPackage& plugin : inventory.plugins) {
    if (plugin.vendor == kAmd && plugin.is_pjrt)
      return std::make_unique<PluginFacts>(inventory, plugin);
  }
  return nullptr;
}

}  // namespace jaxstack
