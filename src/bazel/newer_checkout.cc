#include "bazel/newer_checkout.h"

#include "tools/bazel.h"
#include "tools/bazelisk.h"

namespace jaxstack {

bool is_newer_than_known(const Workspace& workspace, Facts& facts) {
  const std::string& newest = workspace.recipe.newest;
  return !newest.empty() && version_numbers(facts.get("version")) > version_numbers(newest);
}

void notice_newer_checkout(const Runner& runner, const Workspace& workspace, Facts& facts) {
  constexpr int kNewestBazel = 9;
  const auto once = [&](const std::string& name, const std::string& text) {
    workspace.cache(runner).get(name, text, [&] {
      runner.console().note(text);
      return true;
    });
  };
  if (is_newer_than_known(workspace, facts)) {
    once("newer-checkout",
         fmt::format("{} {} is newer than any that this jaxstack knows ({}). Its build.py is asked "
                     "which flags it takes, and every build is checked as usual.",
                     workspace.recipe.name, facts.get("version"), workspace.recipe.newest));
  }
  const std::string bazel = wanted_bazel_version(runner.variables(), workspace.bazel_workspace());
  if (version_numbers(bazel) >= std::vector{kNewestBazel + 1}) {
    once("newer-bazel", fmt::format("Bazel {} is newer than any that this jaxstack knows ({}), and "
                                    "is taken to work as that does.",
                                    bazel, kNewestBazel));
  }
}

}  // namespace jaxstack
