#include "triage/dumps.h"

#include <set>

#include "util/hash.h"

namespace jaxstack {
namespace {

constexpr std::size_t kLargestDump = std::size_t{2} << 30;

std::vector<fs::path> dumped(const CompiledModule& module, const std::string& pattern) {
  return glob_paths(escape_pattern(module.folder) + "/dump/module_" + pattern);
}

// A pass and the module that it left.
struct PassDump {
  std::string pass;
  fs::path file;
};

// XLA names them MODULE.NUMBER.PIPELINE.after_PASS.before_NEXT.txt, with `_` for a space. It also
// dumps at the start of a pipeline and inside some passes, which the log tells apart.
std::vector<PassDump> pass_dumps(const CompiledModule& module, const PassLog& log) {
  std::map<std::string, std::string> names;
  for (const auto& entry : log.runs) names[replace_all(entry.first, " ", "_")] = entry.first;
  std::vector<PassDump> dumps;
  for (const fs::path& file : dumped(module, "*.after_*.before_*.txt")) {
    const std::string name = file.filename();
    const std::size_t end = name.rfind(".before_");
    const std::size_t start = name.rfind(".after_", end) + 7;
    if (const auto pass = names.find(name.substr(start, end - start)); pass != names.end())
      dumps.push_back({pass->second, file});
  }
  return dumps;
}

// Each form of the module, with the pass that made it.
std::vector<std::pair<std::string, std::string>> forms_of(const CompiledModule& module) {
  std::vector<PassDump> dumps = pass_dumps(module, PassLog::of(module));
  for (const fs::path& first : dumped(module, "*.before_optimizations.txt"))
    dumps.insert(dumps.begin(), {"", first});
  std::vector<std::pair<std::string, std::string>> forms;
  for (const PassDump& dump : dumps) {
    const std::string form =
        sha256(join(NormalText::of_hlo(read_file(dump.file, kLargestDump)).lines, "\n"));
    if (forms.empty() || forms.back().second != form) forms.emplace_back(dump.pass, form);
  }
  return forms;
}

// Two compiles may part and meet again, so it is the last meeting that counts.
void find_parting(const CompiledModule& a, const CompiledModule& b, ModuleComparison& result) {
  const auto ours = forms_of(a);
  const auto theirs = forms_of(b);
  for (std::size_t i = ours.size(); i-- > 0;) {
    for (std::size_t j = theirs.size(); j-- > 0;) {
      if (ours[i].second != theirs[j].second) continue;
      result.forms_of_a = i + 1;
      result.forms_of_b = j + 1;
      if (i + 1 < ours.size()) result.pass_of_a = ours[i + 1].first;
      if (j + 1 < theirs.size()) result.pass_of_b = theirs[j + 1].first;
      return;
    }
  }
}

// The seconds since midnight of a line of either of XLA's loggers; negative for any other line.
double logged_time(const std::string& line) {
  const std::size_t space = line.find(' ');
  if (space == std::string::npos || !matches_any({"??:??:??.*"}, line.substr(space + 1, 10)))
    return -1;
  const auto number = [&](std::size_t at) { return std::strtod(&line[space + 1 + at], nullptr); };
  return number(0) * 3600 + number(3) * 60 + number(6);
}

}  // namespace

std::string name_of(Layer layer) {
  return Strings{"stablehlo", "hlo", "llvm", "runtime"}.at(static_cast<std::size_t>(layer));
}

std::string title_of(Layer layer) {
  return Strings{"StableHLO", "Optimised HLO", "LLVM IR", "Runtime"}.at(
      static_cast<std::size_t>(layer));
}

std::string name_of(Sameness sameness) {
  return Strings{"same", "differs", "varies", "absent"}.at(static_cast<std::size_t>(sameness));
}

std::optional<NormalText> normal_text_of(const CompiledModule& module, Layer layer) {
  Strings texts;
  for (const fs::path& file : layer == Layer::hlo ? dumped(module, "*after_optimizations.txt")
                              : layer == Layer::llvm
                                  ? dumped(module, "*.ir-with-opt*.ll")
                                  : glob_paths(escape_pattern(module.folder) + "/*.mlir"))
    texts.push_back(read_file(file, kLargestDump));
  if (texts.empty()) return std::nullopt;
  return layer == Layer::hlo    ? NormalText::of_hlo(texts[0])
         : layer == Layer::llvm ? NormalText::of_llvm(texts)
                                : NormalText::of_stablehlo(texts[0]);
}

// Not every release logs a pass's time, but each logs its start.
PassLog PassLog::parse(std::string_view text) {
  constexpr std::string_view kPass = "]   HLO pass ";
  constexpr std::string_view kPipeline = "] Running HLO pass pipeline on module ";
  PassLog log;
  double since = -1;
  for (const std::string& line : split(text, "\n")) {
    const double now = logged_time(line);
    if (now < 0 || !contains(line, "hlo_pass_pipeline")) continue;
    if (since >= 0) log.seconds[log.last] += now - since + (now < since - 1 ? 86400 : 0);
    since = -1;
    if (const std::size_t at = line.find(kPass); at != std::string::npos) {
      ++log.runs[log.last = line.substr(at + kPass.size())];
      since = now;
    } else if (const std::size_t start = line.find(kPipeline); start != std::string::npos) {
      log.pipelines.push_back(line.substr(std::min(line.find(": ", start), line.size() - 2) + 2));
    }
  }
  for (const std::string& pipeline : log.pipelines) log.seconds.erase(pipeline);
  return log;
}

Strings passes_that_changed(const CompiledModule& module) {
  const PassLog log = PassLog::of(module);
  Strings passes;
  if (!module.is_finished && !log.last.empty()) passes.push_back(log.last);
  for (const PassDump& dump : pass_dumps(module, log)) {
    if (!contains(passes, dump.pass)) passes.push_back(dump.pass);
  }
  return passes;
}

std::string ModuleComparison::first_pass(const std::string& name_a,
                                         const std::string& name_b) const {
  if (pass_of_a == pass_of_b) return pass_of_a;
  Strings parts;
  if (!pass_of_a.empty()) parts.push_back(pass_of_a + " in " + name_a);
  if (!pass_of_b.empty()) parts.push_back(pass_of_b + " in " + name_b);
  return join(parts, ", ");
}

ModuleComparison compare_module(const CompiledModule& a, const CompiledModule& b) {
  ModuleComparison result = {b.name, a, b};
  for (const Layer layer : kDumpedLayers) {
    const std::optional<NormalText> ours = normal_text_of(a, layer);
    const std::optional<NormalText> theirs = normal_text_of(b, layer);
    // A module that a library runs whole has no LLVM IR, which is a difference.
    const bool is_known = (ours && theirs) || (layer == Layer::llvm && a.is_finished &&
                                               b.is_finished && (ours || theirs));
    result.layers[layer] = !is_known        ? Sameness::absent
                           : ours == theirs ? Sameness::same
                                            : Sameness::differs;
    if (result.differs(layer))
      result.diffs[layer] = diff_texts(ours.value_or(NormalText()), theirs.value_or(NormalText()));
  }
  if (result.differs(Layer::hlo)) find_parting(a, b, result);
  return result;
}

std::vector<ModuleComparison> compare_modules(const Trial& a, const Trial& b) {
  std::vector<std::optional<CompiledModule>> partners(b.modules.size());
  std::set<std::size_t> taken;
  for (const bool by_text : {true, false}) {
    // Releases differ in whether `<lambda>` ends with an underscore.
    const auto key_of = [&](const CompiledModule& module) {
      return module.name.substr(0, module.name.find_last_not_of('_') + 1) +
             (by_text ? sha256(join(
                            normal_text_of(module, Layer::stablehlo).value_or(NormalText()).lines,
                            "\n"))
                      : "");
    };
    std::multimap<std::string, std::size_t> free;
    for (std::size_t i = 0; i < a.modules.size(); ++i) {
      if (!taken.contains(i)) free.emplace(key_of(a.modules[i]), i);
    }
    for (std::size_t j = 0; j < partners.size(); ++j) {
      if (partners[j]) continue;
      const auto [first, end] = free.equal_range(key_of(b.modules[j]));
      if (first == end) continue;
      partners[j] = a.modules[first->second];
      taken.insert(first->second);
      free.erase(first);
    }
  }
  std::vector<ModuleComparison> all;
  for (std::size_t j = 0; j < partners.size(); ++j) {
    const std::optional<CompiledModule>& partner = partners[j];
    all.push_back(partner ? compare_module(*partner, b.modules[j])
                          : ModuleComparison{b.modules[j].name, {}, b.modules[j]});
  }
  for (std::size_t i = 0; i < a.modules.size(); ++i) {
    if (!taken.contains(i)) all.push_back({a.modules[i].name, a.modules[i], {}});
  }
  return all;
}

}  // namespace jaxstack
