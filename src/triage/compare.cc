#include "triage/compare.h"

#include <random>

#include "triage/xla_options.h"

namespace jaxstack {
namespace {

// A second run of a side shows what changes by itself, as with autotuning on a GPU. That excuses no
// difference which was there before the side's own two runs parted.
void mark_what_varies(const Trial& first, const Trial& second,
                      std::vector<ModuleComparison>& modules) {
  for (const ModuleComparison& own : compare_modules(second, first)) {
    for (ModuleComparison& module : modules) {
      const auto is_it = [&](const auto& side) {
        return side && own.b && side->folder == own.b->folder;
      };
      if (!is_it(module.a) && !is_it(module.b)) continue;
      const std::size_t shared = is_it(module.a) ? module.forms_of_a : module.forms_of_b;
      if (own.differs(Layer::hlo) && module.differs(Layer::hlo) && shared < own.forms_of_b)
        continue;
      for (const Layer layer : kDumpedLayers) {
        if (own.differs(layer) && module.differs(layer)) module.layers[layer] = Sameness::varies;
      }
    }
  }
}

// By key, a sample for each of the two sides and each pair.
using PairedSamples = std::map<std::string, std::array<Samples, 2>>;

std::vector<Measure> ratios_of(const PairedSamples& all, std::size_t pairs, double margin) {
  std::vector<Measure> measures;
  for (const auto& [key, sides] : all) {
    const auto is_whole = [&](const Samples& side) {
      return side.size() == pairs && std::ranges::min(side) > 0;
    };
    if (std::ranges::all_of(sides, is_whole))
      measures.push_back({key, paired_ratio(sides[0], sides[1], margin)});
  }
  return measures;
}

void measure_pairs(TrialRunner& trials, const std::array<Subject, 2>& sides, int pairs,
                   BuildComparison& result) {
  constexpr std::size_t kMostPasses = 8;
  constexpr double kLeastSeconds = 0.002;
  // Each side goes first equally often, in an order that no rhythm of the machine's can follow.
  std::vector<std::size_t> firsts(static_cast<std::size_t>(pairs));
  std::fill_n(firsts.begin(), pairs / 2, 1);
  std::ranges::shuffle(firsts, std::mt19937(std::random_device()()));
  PairedSamples whole;
  PairedSamples by_pass;
  for (int pair = 0; pair < pairs; ++pair) {
    const std::size_t first = firsts[static_cast<std::size_t>(pair)];
    for (const std::size_t side : {first, 1 - first}) {
      const Trial& trial =
          trials.run(sides[side], 2 * pair + static_cast<int>(side), Recording::passes);
      if (!trial.passed()) return result.unsteady.push_back(sides[side].name());
      whole["total"][side].push_back(trial.seconds);
      whole["run"][side].push_back(trial.run_seconds);
      whole["compile"][side].push_back(trial.compile_seconds);
      whole["memory"][side].push_back(trial.peak_bytes);
      if (trial.metric) whole[trials.settings().metric + "="][side].push_back(*trial.metric);
      std::map<std::string, double> seconds;
      for (const CompiledModule& module : trial.modules) {
        for (const auto& [pass, taken] : PassLog::of(module).seconds) seconds[pass] += taken;
      }
      for (const auto& [pass, taken] : seconds) by_pass[pass][side].push_back(taken);
    }
  }
  result.measures = ratios_of(whole, firsts.size(), 1.02);
  const Strings order = {"total", "run", "compile", "memory"};
  std::ranges::stable_sort(result.measures, {},
                           [&](const Measure& each) { return std::ranges::find(order, each.key); });

  const auto longer = [](const std::array<Samples, 2>& both) {
    return std::max(median(both[0]), median(both[1]));
  };
  while (by_pass.size() > kMostPasses)
    by_pass.erase(std::ranges::min_element(
        by_pass, {}, [&](const auto& entry) { return longer(entry.second); }));
  // A pass that only one side runs takes no time in the other.
  for (auto& entry : by_pass) {
    for (Samples& side : entry.second) side.resize(firsts.size(), 1e-6);
  }
  result.passes = ratios_of(by_pass, firsts.size(), 1.1);
  std::ranges::sort(result.passes, std::greater(),
                    [&](const Measure& each) { return longer(by_pass.at(each.key)); });
  for (Measure& pass : result.passes)
    pass.ratio.is_different &= longer(by_pass.at(pass.key)) > kLeastSeconds;
}

}  // namespace

bool BuildComparison::is_different() const {
  const auto is_changed = [](const ModuleComparison& module) {
    return !module.a || !module.b ||
           std::ranges::any_of(kDumpedLayers, [&](Layer layer) { return module.differs(layer); });
  };
  const auto is_apart = [](const Measure& measure) { return measure.ratio.is_different; };
  return unsteady.empty() &&
         (!has_same_outcome() || std::ranges::any_of(modules, is_changed) ||
          std::ranges::any_of(measures, is_apart) || std::ranges::any_of(passes, is_apart));
}

BuildComparison compare(TrialRunner& trials, const Subject& a, const Subject& b, int pairs) {
  const std::array sides = {a, b};
  const auto dumps = [&](int side, int round) -> const Trial& {
    const Subject& subject = sides.at(static_cast<std::size_t>(side));
    return trials.run(XlaOptions::of(trials, subject).dumping(subject), 2 * round + side,
                      Recording::dumps);
  };
  BuildComparison result = {a.name(), b.name(), dumps(0, 0), dumps(1, 0)};
  result.modules = compare_modules(result.a, result.b);
  // An autotuner chooses by timing, and may well choose alike in two runs of one side.
  for (ModuleComparison& module : result.modules) {
    if (module.pass_of_a != module.pass_of_b ||
        !matches_any({"*autotun*", "*-picker"}, module.pass_of_a))
      continue;
    for (const Layer layer : {Layer::hlo, Layer::llvm}) {
      if (module.differs(layer)) module.layers[layer] = Sameness::varies;
    }
  }
  // One of two outcomes may come by chance, so it takes more runs to tell them apart.
  const int rounds = !result.has_same_outcome() ? 4 : result.is_different() ? 1 : 0;
  for (int side = 0; side < 2; ++side) {
    const Trial& first = side == 0 ? result.a : result.b;
    for (int round = 1; round <= rounds; ++round) {
      const Trial& again = dumps(side, round);
      if (round == 1) mark_what_varies(first, again, result.modules);
      if (again.passed() == first.passed()) continue;
      result.unsteady.push_back(side == 0 ? a.name() : b.name());
      break;
    }
  }
  if (result.a.passed() && result.b.passed() && result.unsteady.empty() && pairs > 0)
    measure_pairs(trials, sides, pairs, result);
  return result;
}

}  // namespace jaxstack
