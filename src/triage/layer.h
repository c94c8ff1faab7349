#pragma once

#include "triage/cures.h"
#include "triage/reproducer.h"

namespace jaxstack {

struct LayerEvidence {
  const Trial& bad;
  const std::vector<Cure>& cures;
  const std::optional<FaultyModule>& faulty;
  // The good build's modules beside the bad one's: only the faulty one, if that is known.
  std::optional<std::vector<ModuleComparison>> beside_good;
  // The same for the bad build with and without a flag that cures it.
  std::vector<ModuleComparison> beside_flag = {};
};

struct LayerVerdict {
  std::optional<Layer> layer;  // Empty if nothing tells.
  std::string reason;
};

// Nearly every layer differs a little between two releases, so what was run counts for more than
// what was compared.
LayerVerdict find_layer(const LayerEvidence& evidence);

}  // namespace jaxstack
