#include "wheel/wheel_file.h"

#include <minizip/unzip.h>

#include <memory>
#include <regex>

namespace jaxstack {
namespace {

Error bad_wheel(const fs::path& wheel, const std::string& problem) {
  return Error(fmt::format("{} is not a valid wheel: {}", wheel.string(), problem),
               "check the rule that packs it, then run `jaxstack refresh --full`");
}

std::string read_current_member(unzFile archive, const fs::path& wheel, std::uint64_t size) {
  if (size > kMaxTextFileBytes) throw bad_wheel(wheel, "its metadata is absurdly large");
  std::string content(size, '\0');
  if (unzOpenCurrentFile(archive) != UNZ_OK ||
      unzReadCurrentFile(archive, content.data(), static_cast<unsigned>(size)) !=
          static_cast<int>(size) ||
      unzCloseCurrentFile(archive) != UNZ_OK) {
    throw bad_wheel(wheel, "its metadata is damaged");
  }
  return content;
}

void read_metadata(const std::string& text, WheelInfo& info) {
  static const std::regex for_extra(R"(;.*\bextra\s*==)");
  const std::string unix_text = replace_all(text, "\r\n", "\n");
  for (const std::string& line : split(unix_text.substr(0, unix_text.find("\n\n")), "\n")) {
    const std::size_t colon = line.find(':');
    const std::string field = lower(line.substr(0, colon));
    const std::string value = trim(line.substr(colon + 1));
    if (field == "name") info.distribution = normalize_name(value);
    if (field == "version") info.version = value;
    if (field == "requires-dist" && !std::regex_search(value, for_extra)) {
      info.requirements.push_back(value);
    }
  }
}

}  // namespace

std::string normalize_name(std::string_view name) { return join(split(lower(name), "-_."), "-"); }

std::string requirement_name(std::string_view requirement) {
  return normalize_name(requirement.substr(0, requirement.find_first_of(" ;<=>!~[(@")));
}

WheelInfo WheelInfo::read(const fs::path& wheel) {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(wheel.c_str()), unzClose);
  if (!archive) throw bad_wheel(wheel, "it is not a zip archive");
  WheelInfo info;
  std::vector<char> name(65536);
  for (int more = unzGoToFirstFile(archive.get()); more == UNZ_OK;
       more = unzGoToNextFile(archive.get())) {
    unz_file_info64 member{};
    unzGetCurrentFileInfo64(archive.get(), &member, name.data(), name.size(), nullptr, 0, nullptr,
                            0);
    const Strings parts = split(name.data(), "/");
    if (parts.size() != 2 || !parts[0].ends_with(".dist-info")) continue;
    if (parts[1] == "METADATA") {
      read_metadata(read_current_member(archive.get(), wheel, member.uncompressed_size), info);
    } else if (parts[1] == "RECORD") {
      info.record =
          parse_record(read_current_member(archive.get(), wheel, member.uncompressed_size));
    }
  }
  if (info.distribution.empty() || info.record.empty()) {
    throw bad_wheel(wheel, "it has no METADATA or no RECORD");
  }
  return info;
}

}  // namespace jaxstack
