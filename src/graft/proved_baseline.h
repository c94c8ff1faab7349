#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "graft/baseline.h"
#include "graft/proof.h"
#include "graft/reference_scan.h"

namespace jaxstack {

// One source, compiled for a library of whose link nothing is at hand.
struct ProvedSource {
  // The source as it was, with its proof. Null if the library has nothing of it.
  const ObjectFile* twin = nullptr;
  const Proof* proof = nullptr;
  // What the library is to have of it. Null for a helper, which only lends what the linker dropped.
  const ObjectFile* edited = nullptr;
};

// How a name is imported from the libraries that are loaded with this one; nothing if none has it.
using ImportFinder = std::function<std::optional<DynamicSymbol>(const std::string& name)>;

// The Baseline of a published library. It knows the objects that have been proved, and reads all
// else from the library. What only another object could tell, it asks for with MissingDefinitions.
class ProvedBaseline : public Baseline {
 public:
  ProvedBaseline(const BaseLibrary& library, std::vector<ProvedSource> sources,
                 ImportFinder find_import);

  const BaseLibrary& library() const override { return library_; }
  const std::vector<ReplacedObject>& replaced() const override { return replaced_; }
  const Elf64_Sym* find_global(std::string_view name) override;
  std::optional<std::uint64_t> find_local(std::uint32_t object,
                                          const ObjectSymbol& symbol) override;
  bool may_be_from(std::uint32_t object, const ObjectSymbol& symbol) override;
  std::uint32_t file_number(std::uint32_t object) override;
  Others others_of(std::string_view name) override;
  std::optional<Definition> other_definition(std::string_view name) override;
  std::map<std::string_view, Strings> users_of(const std::vector<Definition>& gone) override;
  void check_link(const Replacement& replacement) override;
  std::map<std::string, DynamicSymbol> ask_link(const Questions& questions) override;
  bool drops_unused_code() const override { return true; }
  bool binds_functions() const override;

 private:
  using Definitions = std::unordered_multimap<std::string_view, Definition>;

  bool is_from_replaced(std::string_view name);
  AddressRanges replaced_ranges();
  bool initializer_calls_out(std::uint32_t file) const;
  void check_unfolded(std::uint64_t address, const Definition& definition) const;
  bool surely_hides(std::string_view name) const;
  void check_dropped_files(const Replacement& replacement);

  const BaseLibrary& library_;
  std::vector<ProvedSource> sources_;
  ImportFinder find_import_;
  std::vector<ReplacedObject> replaced_;
  Definitions of_twins_;  // Without the helpers.
  Definitions of_helpers_;
};

}  // namespace jaxstack
