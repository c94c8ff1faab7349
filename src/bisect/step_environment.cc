#include "bisect/step_environment.h"

#include <set>

#include "install/receipt.h"
#include "install/requirements.h"
#include "install/switch_build.h"
#include "util/hash.h"
#include "wheel/installed.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

std::vector<InstalledDistribution> step_distributions(const Runner& runner, const Workspace& step) {
  const std::optional<Python> python = Environment(runner, step).find();
  return python ? InstalledDistribution::find(python->site_packages, "*")
                : std::vector<InstalledDistribution>();
}

Strings distributions_built_in(const Workspace& step) {
  Strings names;
  for (const WheelRecipe& wheel : step.recipe.wheels) {
    if (const auto receipt = Receipts(step).load(wheel.name))
      names.push_back(receipt->distribution);
  }
  return names;
}

// All that the installer is told, and the files from which it learns more.
std::string digest_of_requirements(const Workspace& step, const Strings& wheels,
                                   const Strings& extras) {
  const Recipe& recipe = step.recipe;
  const fs::path checkout = editable_checkout(step);
  std::vector<fs::path> files = {step.root / recipe.version_file};
  for (const std::string& requirement : recipe.requirements) {
    for (const std::string& word : split(requirement, " =")) files.push_back(step.root / word);
  }
  const Strings usual = {"pyproject.toml", "setup.py", "setup.cfg"};
  for (const std::string& input : recipe.editable.inputs.empty() ? usual : recipe.editable.inputs) {
    if (!checkout.empty()) files.push_back(checkout / input);
  }
  Json all = {recipe.requirements, recipe.released_requirements, checkout, wheels, extras};
  for (const fs::path& file : files) {
    std::error_code ignored;
    all.push_back(fs::is_regular_file(file, ignored) ? sha256(read_file(file)) : "");
  }
  return sha256(to_line(all));
}

// Not by change times, which move when uv links the same file into another environment.
std::string digest_of_contents(const fs::path& prefix) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(prefix / "lib", error), end; !error && entry != end;
       entry.increment(error)) {
    struct stat info = {};
    if (entry->path().filename() == "__pycache__") {
      entry.disable_recursion_pending();
    } else if (lstat(entry->path().c_str(), &info) == 0 && !S_ISDIR(info.st_mode)) {
      files.insert(fmt::format("{} {} {}.{}", entry->path().string(), info.st_size,
                               info.st_mtim.tv_sec, info.st_mtim.tv_nsec));
    }
  }
  return sha256(fmt::format("{}", fmt::join(files, "\n")));
}

}  // namespace

void StepEnvironment::begin(const Workspace& step, const Strings& wheels, const Strings& extras) {
  const std::string asked = digest_of_requirements(step, wheels, extras);
  if (asked != asked_ || digest_of_contents(prefix_) != contents_) {
    fs::remove_all(prefix_);
    wheels_need_.reset();
    contents_.clear();
  }
  asked_ = asked;
  extras_ = extras;
}

bool StepEnvironment::discard_if_wheels_need_others(const Runner& runner, const Workspace& step) {
  const Strings built = distributions_built_in(step);
  Strings needs;
  for (const InstalledDistribution& found : step_distributions(runner, step)) {
    if (!contains(built, found.name())) continue;
    needs.push_back(found.name());
    for (const auto& [field, value] :
         metadata_fields(read_file(found.info_folder() / "METADATA"))) {
      if (field == "requires-dist") needs.push_back(value);
    }
  }
  const bool differs = wheels_need_ && *wheels_need_ != needs;
  wheels_need_ = needs;
  if (differs) fs::remove_all(prefix_);
  return differs;
}

void StepEnvironment::finish(const Runner& runner, const Workspace& step) {
  const Environment environment(runner, step);
  environment.require("bisect", extras_);
  install_start_hook(environment.find().value_or(Python()).site_packages);
  contents_ = digest_of_contents(prefix_);
}

StepPackages read_step_packages(const Runner& runner, const Workspace& step) {
  const Strings built = distributions_built_in(step);
  StepPackages packages;
  for (const InstalledDistribution& found : step_distributions(runner, step)) {
    if (found.is_editable()) continue;
    (contains(built, found.name()) ? packages.built : packages.published)[found.name()] =
        found.version();
  }
  return packages;
}

bool has_lost_editable(const Runner& runner, const Workspace& step) {
  return !editable_checkout(step).empty() &&
         read_step_packages(runner, step)
             .published.contains(normalize_name(step.recipe.editable.module));
}

}  // namespace jaxstack
