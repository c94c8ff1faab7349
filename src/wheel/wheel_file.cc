#include "wheel/wheel_file.h"

#include <functional>
#include <regex>

namespace jaxstack {
namespace {

// 12 for "cp312" and "py312", 0 for "py3", and -1 for what is no tag of CPython 3.
int minor_of_tag(const std::string& tag) {
  if (!tag.starts_with("cp3") && !tag.starts_with("py3")) return -1;
  const std::vector<int> numbers = version_numbers(tag.substr(3));
  return numbers.empty() ? 0 : numbers[0];
}

void read_metadata(const std::function<Error(const char*)>& invalid, const std::string& text,
                   WheelInfo& info) {
  static const std::regex for_extra(
      R"((?:\s+and\s+)?\bextra\s*==\s*["']([^"']*)["'](?:\s+and\s+)?)");
  constexpr std::size_t kLongestRequirement = 2048;
  for (const auto& [field, value] : metadata_fields(text)) {
    if (field == "name") info.distribution = normalize_name(value);
    if (field == "summary") info.summary = value;
    if (field == "version") info.version = value;
    if (field == "requires-python") info.requires_python = value;
    if (field != "requires-dist") continue;
    if (value.size() > kLongestRequirement) throw invalid("a requirement is absurdly long");
    std::smatch extra;
    if (std::regex_search(value, extra, for_extra)) {
      const std::string rest = trim(extra.prefix().str() + extra.suffix().str());
      info.extras[normalize_name(extra.str(1))].push_back(
          rest.ends_with(';') ? trim(rest.substr(0, rest.size() - 1)) : rest);
    } else {
      info.requirements.push_back(value);
    }
  }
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

std::string normalize_name(std::string_view name) { return join(split(lower(name), "-_."), "-"); }

std::string requirement_name(std::string_view requirement) {
  return normalize_name(requirement.substr(0, requirement.find_first_of(" ;<=>!~[(@")));
}

std::string distribution_named_by(const std::string& item) {
  if (!matches_any({"*.whl", "*://*.whl[#?]*"}, lower(item))) return requirement_name(item);
  const std::string file = item.substr(item.rfind('/') + 1);
  return normalize_name(file.substr(0, file.find('-')));
}

std::vector<std::pair<std::string, std::string>> metadata_fields(const std::string& text) {
  std::vector<std::pair<std::string, std::string>> fields;
  const std::string unix_text = plain_text(text);
  for (const std::string& line : split(unix_text.substr(0, unix_text.find("\n\n")), "\n")) {
    const std::size_t colon = line.find(':');
    if (!fields.empty() && (line[0] == ' ' || line[0] == '\t')) {
      fields.back().second += " " + trim(line);
    } else if (colon != std::string::npos) {
      fields.emplace_back(lower(line.substr(0, colon)), trim(line.substr(colon + 1)));
    }
  }
  return fields;
}

WheelInfo WheelInfo::of_metadata(const std::string& text, const std::string& owner) {
  WheelInfo info;
  read_metadata(
      [&](const char* problem) {
        return Error(owner + " is damaged: " + problem, "install it again");
      },
      text, info);
  return info;
}

WheelInfo WheelInfo::read(const Archive& wheel) {
  WheelInfo info;
  for (const Member& member : wheel.members()) {
    const Strings parts = split(member.name, "/");
    if (parts.size() != 2 || !parts[0].ends_with(".dist-info")) continue;
    if (!info.info_folder.empty() && info.info_folder != parts[0]) {
      throw wheel.invalid(fmt::format("it has both {} and {}", info.info_folder, parts[0]));
    }
    info.info_folder = parts[0];
    const auto text = [&] { return MemberReader(wheel, member).text(); };
    if (parts[1] == "METADATA")
      read_metadata([&](const char* problem) { return wheel.invalid(problem); }, text(), info);
    if (parts[1] == "RECORD") info.record = parse_record(text());
    if (parts[1] == "WHEEL") info.wheel_text = text();
  }
  if (info.distribution.empty() || info.record.empty()) {
    throw wheel.invalid("it has no METADATA or no RECORD");
  }
  return info;
}

}  // namespace jaxstack
