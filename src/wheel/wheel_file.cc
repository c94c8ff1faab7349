#include "wheel/wheel_file.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <regex>

namespace jaxstack {
namespace {

Error bad_wheel(const fs::path& wheel, const std::string& problem) {
  return Error(fmt::format("{} is not a valid wheel: {}", wheel.string(), problem),
               "check the rule that packs it, then run `jaxstack refresh --full`");
}

std::string read_member(archive* zip, archive_entry* member, const fs::path& wheel) {
  const auto size = static_cast<std::uint64_t>(archive_entry_size(member));
  if (size > kMaxTextFileBytes) throw bad_wheel(wheel, "its metadata is absurdly large");
  std::string content(size, '\0');
  if (archive_read_data(zip, content.data(), size) != static_cast<la_ssize_t>(size)) {
    throw bad_wheel(wheel, "its metadata is damaged");
  }
  return content;
}

void read_metadata(const std::string& text, WheelInfo& info) {
  static const std::regex for_extra(
      R"((?:\s+and\s+)?\bextra\s*==\s*["']([^"']*)["'](?:\s+and\s+)?)");
  const std::string unix_text = replace_all(text, "\r\n", "\n");
  for (const std::string& line : split(unix_text.substr(0, unix_text.find("\n\n")), "\n")) {
    const std::size_t colon = line.find(':');
    const std::string field = lower(line.substr(0, colon));
    const std::string value = trim(line.substr(colon + 1));
    if (field == "name") info.distribution = normalize_name(value);
    if (field == "version") info.version = value;
    if (field != "requires-dist") continue;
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

WheelInfo WheelInfo::read(const fs::path& wheel) {
  const File file = File::open(wheel);
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  if (archive_read_open_fd(zip.get(), file.descriptor(), 65536) != ARCHIVE_OK) {
    throw bad_wheel(wheel, "it is not a zip archive");
  }
  WheelInfo info;
  archive_entry* member = nullptr;
  // A name outside ASCII gives a warning and no path; the metadata's names are ASCII.
  for (int status = 0; (status = archive_read_next_header(zip.get(), &member)) != ARCHIVE_EOF;) {
    if (status < ARCHIVE_WARN) throw bad_wheel(wheel, "it is damaged");
    const char* name = archive_entry_pathname(member);
    const Strings parts = split(name == nullptr ? "" : name, "/");
    if (parts.size() != 2 || !parts[0].ends_with(".dist-info")) continue;
    if (parts[1] == "METADATA") read_metadata(read_member(zip.get(), member, wheel), info);
    if (parts[1] == "RECORD") info.record = parse_record(read_member(zip.get(), member, wheel));
  }
  if (info.distribution.empty() || info.record.empty()) {
    throw bad_wheel(wheel, "it has no METADATA or no RECORD");
  }
  return info;
}

}  // namespace jaxstack
