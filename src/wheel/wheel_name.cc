#include "wheel/wheel_name.h"

namespace jaxstack {
namespace {

// 12 for "cp312" and "py312", 0 for "py3", and -1 for what is no tag of CPython 3.
int minor_of_tag(const std::string& tag) {
  if (!tag.starts_with("cp3") && !tag.starts_with("py3")) return -1;
  const std::vector<int> numbers = version_numbers(tag.substr(3));
  return numbers.empty() ? 0 : numbers[0];
}

}  // namespace

WheelName WheelName::parse(const fs::path& file) {
  const Strings parts = split(file.stem().string(), "-");
  const std::size_t count = parts.size();
  WheelName name;
  if (lower(file.extension().string()) == ".whl" && (count == 5 || count == 6)) {
    name = {parts[0],
            parts[1],
            count == 6 ? parts[2] : "",
            split(lower(parts[count - 3]), "."),
            split(lower(parts[count - 2]), "."),
            split(lower(parts[count - 1]), ".")};
  }
  if (name.pythons.empty() || name.abis.empty() || name.platforms.empty()) {
    throw Error(file.string() + " is not named like a wheel",
                "installers need NAME-VERSION-PYTHON-ABI-PLATFORM.whl; give it back its name");
  }
  return name;
}

std::string WheelName::format() const {
  return fmt::format("{}-{}{}-{}-{}-{}.whl", distribution, version,
                     build.empty() ? "" : "-" + build, join(pythons, "."), join(abis, "."),
                     join(platforms, "."));
}

Strings WheelName::tags() const {
  Strings all;
  for (const std::string& python : pythons) {
    for (const std::string& abi : abis) {
      for (const std::string& platform : platforms)
        all.push_back(fmt::format("{}-{}-{}", python, abi, platform));
    }
  }
  return all;
}

Strings WheelName::exact_pythons() const {
  Strings found;
  for (const std::string& abi : abis) {
    if (minor_of_tag(abi) > 0)
      found.push_back(fmt::format("3.{}{}", minor_of_tag(abi), abi.ends_with('t') ? "t" : ""));
  }
  return found;
}

bool WheelName::supports_python(const std::string& python) const {
  if (contains(exact_pythons(), python)) return true;
  const int minor = version_numbers(python).at(1);
  const bool stable = contains(abis, "abi3") && !python.ends_with('t');
  return std::any_of(pythons.begin(), pythons.end(), [&](const std::string& tag) {
    const int named = minor_of_tag(tag);
    if (named < 0 || named > minor) return false;
    return stable || (contains(abis, "none") && (tag.starts_with("py") || named == minor));
  });
}

std::string WheelName::architecture() const { return architecture_of(platforms[0]); }

std::string architecture_of(const std::string& platform) {
  const Strings parts = split(platform, "_");
  if (parts.empty() || !contains(parts[0], "linux")) return "";
  const auto start = std::find_if(parts.begin() + 1, parts.end(), [](const std::string& part) {
    return version_numbers(part).empty();
  });
  return join({start, parts.end()}, "_");
}

}  // namespace jaxstack
