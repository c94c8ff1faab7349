#pragma once

#include "triage/normal_text.h"
#include "triage/trials.h"

namespace jaxstack {

// The stages of a program, from JAX's output to its execution.
enum class Layer : std::uint8_t { stablehlo, hlo, llvm, runtime };
inline constexpr std::array kDumpedLayers = {Layer::stablehlo, Layer::hlo, Layer::llvm};
// As JSON has it, and as people call it.
std::string name_of(Layer layer);
std::string title_of(Layer layer);

// Empty if the compile did not get that far, or has nothing at that layer.
std::optional<NormalText> normal_text_of(const CompiledModule& module, Layer layer);

// What XLA's log says of one compile.
struct PassLog {
  std::map<std::string, int> runs;        // How often each pass ran, pipelines too.
  std::map<std::string, double> seconds;  // Of the passes that are no pipelines.
  Strings pipelines;
  std::string last;

  static PassLog parse(std::string_view text);
  static PassLog of(const CompiledModule& module) {
    return parse(read_text(module.folder / "passes.log"));
  }
};

// The passes and pipelines that changed the module, and the one in which its compile ended early.
Strings passes_that_changed(const CompiledModule& module);

enum class Sameness : std::uint8_t { same, differs, varies, absent };
std::string name_of(Sameness sameness);

// One module, as two builds compiled it.
struct ModuleComparison {
  std::string name;
  std::optional<CompiledModule> a, b;
  std::map<Layer, Sameness> layers = {};
  std::map<Layer, std::string> diffs = {};
  // The first of each side to change the last form that both had. Both are empty if the optimised
  // HLO is the same, or was never so.
  std::string pass_of_a = {}, pass_of_b = {};
  // How many forms each side had been through by then.
  std::size_t forms_of_a = 0, forms_of_b = 0;

  bool differs(Layer layer) const {
    return layers.contains(layer) && layers.at(layer) == Sameness::differs;
  }
  // "algsimp", or "fusion in A, cse in B".
  std::string first_pass(const std::string& name_a, const std::string& name_b) const;
};

ModuleComparison compare_module(const CompiledModule& a, const CompiledModule& b);
// Modules pair up by their StableHLO, and the rest by their names, in order.
std::vector<ModuleComparison> compare_modules(const Trial& a, const Trial& b);

}  // namespace jaxstack
