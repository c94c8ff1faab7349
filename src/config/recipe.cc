#include "config/recipe.h"

namespace jaxstack {

Strings placeholder_names() {
  return {"workspace",      "python",
          "python_version", "version",
          "backend",        "cpu_features",
          "clang",          "chosen_clang",
          "rocm_path",      "chosen_rocm_path",
          "rocm_version",   "rocm_namespace",
          "rocm_targets",   "cuda_capabilities",
          "cuda_version",   "cuda_major",
          "purpose",        "bazel_version",
          "commit",         "version_suffix"};
}

std::string expand(const std::string& text, const PlaceholderLookup& lookup) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool doubled = (text[i] == '{' || text[i] == '}') && text[i + 1] == text[i];
    const std::size_t end =
        text[i] == '{' && !doubled ? text.find_first_of("{}", i + 1) : std::string::npos;
    if (end != std::string::npos && text[end] == '}') {
      result += lookup(text.substr(i + 1, end - i - 1));
      i = end;
    } else {
      result += text[i];
      i += doubled ? 1 : 0;
    }
  }
  return result;
}

Strings placeholders_in(const std::string& text) {
  Strings names;
  expand(text, [&](const std::string& name) { return names.emplace_back(name); });
  return names;
}

Strings expand_all(const Strings& items, const PlaceholderLookup& lookup) {
  Strings result;
  for (const std::string& item : items) {
    bool complete = true;
    std::string expanded = expand(item, [&](const std::string& name) {
      std::string value = lookup(name);
      complete = complete && !value.empty();
      return value;
    });
    if (complete) result.push_back(std::move(expanded));
  }
  return result;
}

void Recipe::choose_backend(const std::string& backend) {
  std::erase_if(wheels, [&](const WheelRecipe& wheel) {
    return !wheel.backends.empty() && !contains(wheel.backends, backend);
  });
  for (WheelRecipe& wheel : wheels)
    wheel.distribution = replace_all(wheel.distribution, "{backend}", backend);
}

const SourceRecipe& Recipe::source(const std::string& wanted) const {
  for (const SourceRecipe& each : sources) {
    if (each.name == wanted) return each;
  }
  throw usage_error(fmt::format("the recipe has no source `{}`", wanted),
                    "its sources are: " + join(source_names(), ", "));
}

Strings Recipe::source_names() const {
  Strings names;
  for (const SourceRecipe& source : sources) names.push_back(source.name);
  return names;
}

std::vector<const WheelRecipe*> Recipe::select(const Strings& names) const {
  Strings known;
  std::vector<const WheelRecipe*> selected;
  for (const WheelRecipe& wheel : wheels) {
    known.push_back(wheel.name);
    if (names.empty() ? wheel.is_default : contains(names, wheel.name)) selected.push_back(&wheel);
  }
  for (const std::string& wanted : names) {
    if (contains(known, wanted)) continue;
    throw usage_error(fmt::format("the recipe has no wheel `{}`", wanted),
                      "its wheels are: " + join(known, ", "));
  }
  return selected;
}

bool Recipe::builds(const std::string& normalized_name) const {
  return std::any_of(wheels.begin(), wheels.end(), [&](const WheelRecipe& wheel) {
    return matches_any({wheel.distribution}, normalized_name);
  });
}

}  // namespace jaxstack
