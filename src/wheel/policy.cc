#include "wheel/policy.h"

#include <elf.h>

#include "util/embedded.h"
#include "util/toml_file.h"

namespace jaxstack {
namespace {

toml::table policy_file(const std::string& name) {
  return parse_toml(embedded_folder("runtime/policy").at(name), name);
}

Strings listed(const toml::table& table, const std::string& key) {
  return table.contains(key) ? toml_strings(*table.get(key), key) : Strings();
}

std::string family_of(const std::string& version) { return version.substr(0, version.find('_')); }

}  // namespace

std::optional<Policies> Policies::of(const std::string& architecture) {
  if (architecture != "x86_64" && architecture != "aarch64") return std::nullopt;
  Policies policies;
  policies.architecture_ = architecture;
  static const toml::table file = policy_file("manylinux.toml");
  for (const toml::node& node : *file["policy"].as_array()) {
    const toml::table& policy = *node.as_table();
    const int glibc = policy["glibc"].value_or(0);
    // An architecture starts with the first policy that has versions for it.
    if (!policies.glibcs_.empty() || policy.contains(architecture))
      policies.glibcs_.push_back(glibc);
    if (policy.contains("alias")) policies.aliases_[glibc] = policy["alias"].value_or("");
    for (const std::string& name : listed(policy, "libraries")) policies.libraries_[name] = glibc;
    for (const std::string& key : {std::string("versions"), architecture}) {
      for (const std::string& version : listed(policy, key)) {
        policies.versions_[version] = glibc;
        policies.families_.insert(family_of(version));
      }
    }
    for (const std::string& entry : listed(policy, "forbidden")) {
      policies.symbols_[entry] = kNever;
      policies.restricted_.insert(entry.substr(entry.find(':') + 1));
    }
    for (const std::string& entry : listed(policy, "released")) policies.symbols_[entry] = glibc;
  }
  return policies;
}

std::string Policies::architecture_of(std::uint16_t machine) {
  return machine == EM_X86_64 ? "x86_64" : machine == EM_AARCH64 ? "aarch64" : "";
}

int Policies::for_library(const std::string& name) const {
  if (name.starts_with("ld-linux")) return oldest();
  const auto found = libraries_.find(name);
  return found == libraries_.end() ? kNever : std::max(found->second, oldest());
}

int Policies::for_version(const std::string& version) const {
  if (!families_.contains(family_of(version))) return oldest();
  const auto found = versions_.find(version);
  return found == versions_.end() ? kNever : found->second;
}

int Policies::for_symbol(const std::string& library, const std::string& symbol) const {
  const auto found = symbols_.find(library + ":" + symbol);
  return found == symbols_.end() ? oldest() : found->second;
}

std::string Policies::tag(int glibc) const {
  return glibc == kNever ? "linux_" + architecture_
                         : fmt::format("manylinux_2_{}_{}", glibc, architecture_);
}

Strings Policies::tags(int glibc) const {
  if (!aliases_.contains(glibc)) return {tag(glibc)};
  return {aliases_.at(glibc) + "_" + architecture_, tag(glibc)};
}

std::optional<int> Policies::glibc_of(const std::string& tag) const {
  for (const auto& [glibc, alias] : aliases_) {
    if (tag == alias + "_" + architecture_) return glibc;
  }
  constexpr std::string_view kPrefix = "manylinux_2_";
  const std::vector<int> numbers =
      version_numbers(tag.starts_with(kPrefix) ? tag.substr(kPrefix.size()) : "");
  const int glibc = numbers.empty() ? kNever : std::min(numbers[0], kNever);
  return tag == this->tag(glibc) ? std::optional(glibc) : std::nullopt;
}

std::string gpu_vendor_of(const std::string& library) {
  static const toml::table file = policy_file("vendors.toml");
  for (const auto& entry : file) {
    std::string vendor(entry.first.str());
    if (matches_any(listed(file, vendor), library.substr(0, library.find(".so")))) return vendor;
  }
  return "";
}

}  // namespace jaxstack
