#include "triage/cures.h"

#include "triage/dumps.h"
#include "triage/release_search.h"

namespace jaxstack {
namespace {

using FlagsOf = std::function<std::string(const Strings&)>;

std::array<Strings, 2> halves_of(const Strings& group) {
  const auto middle = group.begin() + std::ssize(group) / 2;
  return {Strings(group.begin(), middle), Strings(middle, group.end())};
}

// Usually one item does it, and halving finds that while testing only one half each time.
Strings narrow_cure(Strings group, const GroupTest& test) {
  const auto cures = [&](const Strings& items) { return test({items})[0] == Judgement::good; };
  Strings part = group;
  while (part.size() > 1) {
    const auto [left, right] = halves_of(part);
    const bool is_left = cures(left);
    part = is_left ? left : right;
    if (is_left) group = left;
  }
  if (cures(part)) return part;
  for (std::size_t size = (group.size() + 1) / 2; size > 0; size /= 2) {
    for (std::size_t at = 0; at < group.size() && size < group.size();) {
      Strings fewer = group;
      fewer.erase(fewer.begin() + std::ptrdiff_t(at),
                  fewer.begin() + std::ptrdiff_t(std::min(at + size, group.size())));
      if (cures(fewer))
        group = fewer;
      else
        at += size;
    }
  }
  return group;
}

std::vector<Strings> in_groups(const Strings& items, std::size_t most) {
  std::vector<Strings> groups(std::min(items.size(), most));
  for (std::size_t i = 0; i < items.size(); ++i)
    groups[i * groups.size() / items.size()].push_back(items[i]);
  return groups;
}

std::string without_passes(const Strings& passes) {
  const std::string list = join(passes, ",");
  return "--xla_disable_hlo_passes=" + (contains(list, " ") ? '"' + list + '"' : list);
}

std::vector<Strings> curing(const CureSearch& search, const std::vector<Strings>& groups,
                            const FlagsOf& flags_of) {
  return smallest_cures(groups, [&](const std::vector<Strings>& sets) {
    std::vector<Subject> subjects;
    subjects.reserve(sets.size());
    for (const Strings& set : sets) subjects.push_back(search.bad.with(flags_of(set)));
    return search.verdicts.judge(subjects);
  });
}

bool offer(const CureSearch& search, Cure cure) {
  const Subject cured = search.bad.with(cure.xla_flags);
  if (!search.verdicts.confirm(cured, Judgement::good)) {
    search.verdicts.check_steady(search.bad);
    return false;
  }
  cure.works_on = {search.bad.name()};
  cure.samples = search.verdicts.samples(cured);
  search.found(cure);
  return true;
}

// "NAME:N" for the one run of a pass whose absence cures; "" if a later run makes up for any one.
std::string single_run(const CureSearch& search, const std::string& pass, int count) {
  Strings runs;
  runs.reserve(static_cast<std::size_t>(count));
  for (int nth = 0; nth < count; ++nth) runs.push_back(fmt::format("{}:{}", pass, nth));
  while (runs.size() > 1) {
    const auto halves = halves_of(runs);
    const auto* const cure = std::ranges::find_if(halves, [&](const Strings& half) {
      return search.verdicts.judge(search.bad.with(without_passes(half))) == Judgement::good;
    });
    if (cure == halves.end()) return "";
    runs = *cure;
  }
  return runs[0];
}

// Only a pass that changed a module can matter. Whole pipelines are tried if no pass will do.
void cure_by_passes(const CureSearch& search) {
  constexpr std::size_t kMostGroups = 8;
  std::array<Strings, 2> candidates;
  std::map<std::string, int> runs;
  for (const CompiledModule& module : search.dumps.modules) {
    const PassLog log = PassLog::of(module);
    for (const auto& [pass, count] : log.runs) runs[pass] = std::max(runs[pass], count);
    for (const std::string& pass : passes_that_changed(module)) {
      Strings& list = candidates[contains(log.pipelines, pass) ? 1 : 0];
      if (!contains(list, pass)) list.push_back(pass);
    }
  }
  // Timed runs cannot share the machine, so there the first cure ends the search.
  std::vector<std::vector<Strings>> rounds = {in_groups(candidates[0], kMostGroups)};
  if (search.verdicts.is_numeric()) {
    rounds.clear();
    for (const Strings& group : in_groups(candidates[0], kMostGroups)) rounds.push_back({group});
  }
  rounds.push_back(in_groups(candidates[1], 1));
  bool is_cured = false;
  for (const std::vector<Strings>& groups : rounds) {
    if (is_cured) break;
    for (const Strings& passes : curing(search, groups, without_passes)) {
      Cure cure = {Cure::Kind::pass, without_passes(passes), passes,
                   "leaving out " + join(passes, " and ")};
      if (search.options.numbers_passes && passes.size() == 1 && runs[passes[0]] > 1) {
        if (const std::string run = single_run(search, passes[0], runs[passes[0]]); !run.empty()) {
          cure.xla_flags = without_passes({run});
          cure.what = fmt::format("leaving out {}, one of its {} runs", run, runs[passes[0]]);
        }
      }
      is_cured |= offer(search, cure);
    }
  }
}

// A default that has changed is the likelier cause, so any other flag is tried only after those.
void cure_by_flags(const CureSearch& search) {
  const std::string& platform = search.dumps.platform;
  const FlagsOf together = [](const Strings& flags) { return join(flags, " "); };
  const Strings restoring = search.options.restoring(search.options_of_good, platform);
  for (const Strings& list : {restoring, search.options.turning_off(platform)}) {
    bool is_cured = false;
    for (const Strings& flags : curing(search, in_groups(list, 1), together)) {
      Strings names;
      for (const std::string& flag : flags) names.push_back(flag_name(flag));
      is_cured |= offer(search, {Cure::Kind::flag, together(flags), names,
                                 (list == restoring ? "the earlier default of " : "turning off ") +
                                     join(names, " and ")});
    }
    if (is_cured) return;
  }
}

// LLVM numbers each run of an optional pass, and leaves out those past a limit. The numbers are
// steady only if one thread compiles.
void cure_by_llvm(const CureSearch& search) {
  constexpr const char* kSplit = "xla_cpu_parallel_codegen_split_count";
  const bool is_split = search.options.flags.contains(kSplit) && search.dumps.platform == "cpu";
  const auto flags = [&](int limit) {
    return fmt::format("--xla_backend_extra_options=-opt-bisect-limit={}{}", limit,
                       is_split ? fmt::format(" --{}=1", kSplit) : "");
  };
  const auto judge = [&](int limit) {
    return search.verdicts.judge(search.bad.with(flags(limit)));
  };
  if (judge(0) != Judgement::good) return;
  const auto passes_at = [&](int limit) {
    std::map<int, std::string> passes;
    const Trial& trial = search.verdicts.trials().run(search.bad.with(flags(limit)));
    for (const std::string& line : read_lines(trial.log())) {
      const std::size_t open = line.find("running pass (");
      if (line.starts_with("BISECT: ") && open != std::string::npos)
        passes.emplace(std::atoi(&line[open + 14]), trim(line.substr(line.find(')', open) + 1)));
    }
    return passes;
  };
  Cure cure = {Cure::Kind::llvm, flags(0), {}, "leaving out every optional pass of LLVM"};
  // With earlier passes left out there are fewer runs, so the count is only a start.
  const std::map<int, std::string> listed = passes_at(0);
  int end = listed.empty() ? 0 : 2 * listed.rbegin()->first;
  for (int tries = 0; tries < 3 && end > 0 && judge(end) != Judgement::bad; ++tries) end *= 4;
  if (end > 0 && judge(end) == Judgement::bad) {
    end = std::min(end, passes_at(end).empty() ? end : passes_at(end).rbegin()->first);
    const Boundary limit = find_boundary({0, end}, judge);
    const std::string run = passes_at(limit.good)[limit.good + 1];
    cure.xla_flags = flags(limit.good);
    cure.what = fmt::format("stopping LLVM before its pass {}, {}", limit.good + 1, run);
    if (limit.bad == limit.good + 1) cure.names = {run.substr(0, run.find(" on "))};
  } else if (is_split && end > 0) {
    // It was the single thread that cured it.
    cure = {Cure::Kind::flag, fmt::format("--{}=1", kSplit), {kSplit}, "compiling in one piece"};
  }
  offer(search, cure);
}

}  // namespace

std::string name_of(Cure::Kind kind) {
  return Strings{"pass", "flag", "llvm"}.at(static_cast<std::size_t>(kind));
}

std::vector<Strings> smallest_cures(std::vector<Strings> groups, const GroupTest& test) {
  std::vector<Strings> cures;
  while (!groups.empty()) {
    const std::vector<Judgement> judgements = test(groups);
    std::vector<Strings> next;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (judgements[i] == Judgement::good) cures.push_back(narrow_cure(groups[i], test));
      if (judgements[i] != Judgement::skip || groups[i].size() == 1) continue;
      for (const Strings& half : halves_of(groups[i])) next.push_back(half);
    }
    groups = std::move(next);
  }
  return cures;
}

void CureSearch::run() const {
  if (dumps.modules.empty()) return;
  cure_by_passes(*this);
  cure_by_flags(*this);
  cure_by_llvm(*this);
}

}  // namespace jaxstack
