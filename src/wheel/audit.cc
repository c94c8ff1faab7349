#include "wheel/audit.h"

#include "wheel/portability.h"
#include "wheel/requirement.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

Strings tag_problems(const WheelContents& wheel, const Verdict& verdict) {
  if (wheel.binaries.empty() && !wheel.foreign_binaries.empty()) {
    return {fmt::format("it is tagged for {}, but {} is for another CPU", wheel.architecture,
                        summarize(wheel.foreign_binaries, 1))};
  }
  if (contains(wheel.name.platforms, "any")) {
    return {"it is tagged for any platform, but holds " + wheel.binaries.at(0).path};
  }
  int promised = Policies::kNever;
  for (const std::string& platform : wheel.name.platforms) {
    promised = std::min(promised, verdict.policies.glibc_of(platform).value_or(promised));
  }
  Strings problems;
  for (const std::string& objection : verdict.objections(promised)) {
    problems.push_back(
        fmt::format("it is tagged {}, but {}", verdict.policies.tag(promised), objection));
  }
  return problems;
}

using WheelList = std::vector<const WheelContents*>;
using Conflicts = std::set<std::pair<std::size_t, std::string>>;
// The index of the wheel that an installer would take, by distribution.
using ChosenWheels = std::map<std::string, std::size_t>;

std::vector<InstallTarget> targets_of(const WheelList& wheels) {
  std::set<std::string> pythons;
  std::set<std::string> architectures;
  for (const WheelContents* wheel : wheels) {
    for (const std::string& python : wheel->name.exact_pythons()) pythons.insert(python);
    if (!wheel->name.architecture().empty()) architectures.insert(wheel->name.architecture());
  }
  if (pythons.empty()) pythons.emplace();
  if (architectures.empty()) architectures.emplace();
  std::vector<InstallTarget> targets;
  for (const std::string& python : pythons) {
    for (const std::string& architecture : architectures) targets.push_back({python, architecture});
  }
  return targets;
}

bool fits(const WheelName& name, const InstallTarget& target) {
  return (target.python.empty() || name.supports_python(target.python)) &&
         (contains(name.platforms, "any") || name.architecture() == target.architecture);
}

std::string file_name(const WheelContents* wheel) { return wheel->file.filename(); }

ChosenWheels select_wheels(const WheelList& wheels, const InstallTarget& target,
                           Conflicts& conflicts) {
  ChosenWheels chosen;
  for (std::size_t i = 0; i < wheels.size(); ++i) {
    if (!fits(wheels[i]->name, target)) continue;
    const auto [other, is_first] = chosen.emplace(wheels[i]->info.distribution, i);
    if (!is_first)
      conflicts.emplace(i, "it is a duplicate of " + wheels[other->second]->file.string());
  }
  return chosen;
}

void check_shared_files(const WheelList& wheels, const ChosenWheels& chosen, Conflicts& conflicts) {
  std::map<std::string, std::pair<std::size_t, std::string>> owners;
  for (const auto& [distribution, index] : chosen) {
    std::map<std::size_t, Strings> clashes;
    for (const RecordEntry& file : wheels[index]->files) {
      const auto [owner, is_first] =
          owners.try_emplace(installed_path(file.path), index, file.hash);
      if (!is_first && owner->second.second != file.hash)
        clashes[owner->second.first].push_back(owner->first);
    }
    for (const auto& [other, paths] : clashes) {
      conflicts.emplace(
          index, fmt::format("it overwrites {} of {}", summarize(paths), file_name(wheels[other])));
    }
  }
}

void check_requirements(const WheelList& wheels, const ChosenWheels& chosen,
                        const InstallTarget& target, Conflicts& conflicts) {
  struct Demands {
    Strings specifiers, descriptions;
    std::size_t last = 0;
  };
  std::map<std::string, Demands> outside;
  for (const auto& [distribution, index] : chosen) {
    for (const std::string& line : wheels[index]->info.requirements) {
      const Requirement wanted = Requirement::parse(line);
      if (!wanted.applies_to(target)) continue;
      const std::string text = wanted.name + wanted.specifiers;
      if (chosen.contains(wanted.name)) {
        const WheelContents* other = wheels[chosen.at(wanted.name)];
        const std::optional<Version> version = Version::parse(other->info.version);
        if (version && version->satisfies(wanted.specifiers)) continue;
        conflicts.emplace(
            index, fmt::format("it needs {}, which {} does not meet", text, file_name(other)));
      } else if (std::any_of(wheels.begin(), wheels.end(), [&](const WheelContents* w) {
                   return w->info.distribution == wanted.name;
                 })) {
        conflicts.emplace(
            index,
            fmt::format("it needs {}, and none of its wheels here is for {}", text,
                        trim(fmt::format("Python {} {}", target.python, target.architecture))));
      } else if (!wanted.specifiers.empty()) {
        Demands& demands = outside[wanted.name];
        demands.specifiers.push_back(wanted.specifiers);
        demands.descriptions.push_back(fmt::format("{} needs {}", distribution, text));
        demands.last = index;
      }
    }
  }
  constexpr std::size_t kMostToSolve = 16 << 10;  // The search is quadratic.
  for (const auto& [name, demands] : outside) {
    const std::string all = join(demands.specifiers, ",");
    if (demands.specifiers.size() < 2 || all.size() > kMostToSolve || can_be_satisfied(all))
      continue;
    conflicts.emplace(demands.last, fmt::format("no version of {} suits all: {}", name,
                                                join(demands.descriptions, "; ")));
  }
}

void check_python(const WheelList& wheels, const ChosenWheels& chosen, const std::string& python,
                  Conflicts& conflicts) {
  const std::string minor = python.substr(0, python.find('t'));
  for (const auto& [distribution, index] : chosen) {
    const std::string& wanted = wheels[index]->info.requires_python;
    if (wanted.empty() || wanted.size() > 1024 ||
        can_be_satisfied(fmt::format("{},=={}.*", wanted, minor)))
      continue;
    conflicts.emplace(
        index, fmt::format("it needs Python {}, but the set has wheels for {}", wanted, python));
  }
}

// What would go wrong if these were installed together, each with the index of the wheel to
// blame. Wheels for different Pythons or CPUs are judged apart, as an installer would choose them.
Conflicts conflicts_among(const WheelList& wheels) {
  Conflicts conflicts;
  for (const InstallTarget& target : targets_of(wheels)) {
    const ChosenWheels chosen = select_wheels(wheels, target, conflicts);
    check_shared_files(wheels, chosen, conflicts);
    check_requirements(wheels, chosen, target, conflicts);
    if (!target.python.empty()) check_python(wheels, chosen, target.python, conflicts);
  }
  return conflicts;
}

// For each extra of `wheel` that asks for another generation of a GPU plugin than the set has, and
// where no other extra asks for the set's, a line that says so.
Strings misleading_extras(const WheelContents& wheel, const WheelList& wheels) {
  const auto without_generation = [](std::string name) {
    std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    return name;
  };
  std::multimap<std::string, std::string> extras;  // By what they ask for.
  for (const auto& [extra, lines] : wheel.info.extras) {
    for (const std::string& line : lines) extras.emplace(requirement_name(line), extra);
  }
  std::set<std::string> lines;
  for (const WheelContents* other : wheels) {
    const std::string& present = other->info.distribution;
    if (!present.ends_with("-plugin") || extras.contains(present)) continue;
    for (const auto& [wanted, extra] : extras) {
      if (without_generation(wanted) != without_generation(present)) continue;
      lines.insert(
          fmt::format("its extra `{}` asks for {}, but these wheels have {}; install that by name",
                      extra, wanted, present));
    }
  }
  return {lines.begin(), lines.end()};
}

}  // namespace

std::string WheelAudit::platform() const {
  return verdict ? verdict->platform() : contents.name.platforms[0];
}

std::set<std::string> WheelAudit::gpu_targets() const {
  std::set<std::string> targets;
  for (const WheelBinary& binary : contents.binaries) {
    targets.insert(binary.gpu_targets.begin(), binary.gpu_targets.end());
  }
  return targets;
}

std::vector<WheelAudit> audit_wheels(const std::vector<fs::path>& files, const Strings& excludes) {
  std::vector<WheelAudit> audits;
  audits.reserve(files.size());
  std::vector<const WheelContents*> wheels;
  for (const fs::path& file : files) {
    audits.push_back({file.extension() == ".dist-info" ? WheelContents::read_installed(file)
                                                       : WheelContents::read(file, true),
                      std::nullopt,
                      {}});
    wheels.push_back(&audits.back().contents);
  }
  for (WheelAudit& audit : audits) {
    audit.verdict =
        Verdict::of(audit.contents, with_companion_libraries(excludes, audit.contents, wheels));
    audit.problems = audit.contents.record_problems();
    append(audit.problems, audit.contents.naming_problems());
    audit.warnings = misleading_extras(audit.contents, wheels);
    if (!audit.verdict) continue;
    append(audit.problems, tag_problems(audit.contents, *audit.verdict));
    const Portability portability = Portability::of(audit.contents, *audit.verdict);
    append(audit.problems, portability.problems);
    append(audit.warnings, portability.warnings);
  }
  for (const auto& [index, problem] : conflicts_among(wheels))
    audits[index].problems.push_back(problem);
  return audits;
}

Strings with_companion_libraries(Strings excludes, const WheelContents& wheel,
                                 const WheelList& wheels) {
  for (const std::string& line : wheel.info.requirements) {
    for (const WheelContents* other : wheels) {
      if (other->info.distribution != requirement_name(line)) continue;
      for (const WheelBinary& binary : other->binaries)
        excludes.push_back(escape_pattern(fs::path(binary.path).filename()));
    }
  }
  return excludes;
}

}  // namespace jaxstack
