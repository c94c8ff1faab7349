#include "triage/layer.h"

namespace jaxstack {

LayerVerdict find_layer(const LayerEvidence& evidence) {
  const auto has_cure = [&](Cure::Kind kind) {
    return std::ranges::find(evidence.cures, kind, &Cure::kind) != evidence.cures.end();
  };
  const auto any_differs = [](const std::vector<ModuleComparison>& modules, Layer layer) {
    return std::ranges::any_of(modules,
                               [&](const ModuleComparison& each) { return each.differs(layer); });
  };
  const std::vector<ModuleComparison> modules =
      evidence.beside_good.value_or(std::vector<ModuleComparison>());
  const auto differs = [&](Layer layer) { return any_differs(modules, layer); };
  const auto may_differ = [&](Layer layer) {
    return modules.empty() || std::ranges::any_of(modules, [&](const ModuleComparison& each) {
             return !each.layers.contains(layer) || each.layers.at(layer) != Sameness::same;
           });
  };
  const std::optional<FaultyModule>& faulty = evidence.faulty;
  const Trial& bad = evidence.bad;

  if (faulty && faulty->twin && differs(Layer::stablehlo))
    return {Layer::stablehlo, "JAX emits another module, which XLA runs alike in both builds"};
  if (has_cure(Cure::Kind::llvm))
    return {Layer::llvm, "the same HLO is right with fewer of LLVM's passes"};
  if (has_cure(Cure::Kind::pass) && may_differ(Layer::hlo))
    return {Layer::hlo, "leaving out a pass over the HLO cures it"};
  if (!evidence.beside_flag.empty()) {
    for (const Layer layer : {Layer::hlo, Layer::llvm}) {
      if (any_differs(evidence.beside_flag, layer) && may_differ(layer))
        return {layer, "that is the first layer which both the release and the curing flag change"};
    }
    return {Layer::runtime,
            "the curing flag changes none of the code that the release has changed"};
  }
  if (!bad.modules.empty() && !bad.modules.back().is_finished &&
      (faulty || bad.failure.status != 1)) {
    return normal_text_of(bad.modules.back(), Layer::hlo)
               ? LayerVerdict{Layer::llvm, "the compile ends after the last pass over the HLO"}
               : LayerVerdict{Layer::hlo, "the compile ends during the passes over the HLO"};
  }
  if (!faulty && evidence.cures.empty() &&
      (bad.failure.status > 128 || bad.failure.status == Failure::kTimedOut))
    return {Layer::runtime, "it ends outside the compiler, and no module does so by itself"};
  if (!evidence.beside_good)
    return {std::nullopt, "there is neither a good build nor a cure to compare with"};
  for (const Layer layer : kDumpedLayers) {
    // The good build runs the faulty module's own StableHLO rightly.
    if (differs(layer) && (layer != Layer::stablehlo || !faulty))
      return {layer, "that is the first layer which differs, though no cure confirms it"};
  }
  if (!faulty && !bad.is_inside_call &&
      std::ranges::any_of(modules, [](const ModuleComparison& each) { return !each.b; }))
    return {Layer::stablehlo,
            "it fails before JAX has emitted a module that the good build compiles"};
  return {Layer::runtime,
          modules.empty() ? "the command compiles nothing" : "both builds compile the same code"};
}

}  // namespace jaxstack
