#include "wheel/wheel_file.h"

#include <regex>

#include "wheel/member_reader.h"

namespace jaxstack {
namespace {

void read_metadata(const Archive& wheel, const std::string& text, WheelInfo& info) {
  static const std::regex for_extra(
      R"((?:\s+and\s+)?\bextra\s*==\s*["']([^"']*)["'](?:\s+and\s+)?)");
  constexpr std::size_t kLongestRequirement = 2048;
  for (const auto& [field, value] : metadata_fields(text)) {
    if (field == "name") info.distribution = normalize_name(value);
    if (field == "version") info.version = value;
    if (field == "requires-python") info.requires_python = value;
    if (field != "requires-dist") continue;
    if (value.size() > kLongestRequirement) throw wheel.invalid("a requirement is absurdly long");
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
  const std::string unix_text = replace_all(std::string(without_bom(text)), "\r\n", "\n");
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
    if (parts[1] == "METADATA") read_metadata(wheel, text(), info);
    if (parts[1] == "RECORD") info.record = parse_record(text());
    if (parts[1] == "WHEEL") info.wheel_text = text();
  }
  if (info.distribution.empty() || info.record.empty()) {
    throw wheel.invalid("it has no METADATA or no RECORD");
  }
  return info;
}

}  // namespace jaxstack
