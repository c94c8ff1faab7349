#pragma once

#include <map>
#include <string>

#include "bisect/failure.h"
#include "bisect/search.h"
#include "util/text.h"

namespace jaxstack {

// What the environment of a step holds, by normalized name. A checkout that is imported in place is
// in neither map.
struct StepPackages {
  std::map<std::string, std::string> published;  // The versions of what came from an index.
  std::map<std::string, std::string> built;

  // "" if there is no such package.
  std::string version_of(const std::string& name) const {
    return built.contains(name)       ? built.at(name)
           : published.contains(name) ? published.at(name)
                                      : "";
  }
};

// One point, built and tested.
struct Step {
  Point commits;
  Strings held = {};  // "name==version" for each package that was put in place of the point's own.
  std::string log = {};
  Judgement verdict = Judgement::skip;
  std::string reason = {};  // Why it is not good.
  int runs = 0;
  Failure failure = {};  // With status 0 if the command passed or did not run.
  StepPackages packages = {};
};

}  // namespace jaxstack
