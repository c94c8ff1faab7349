#include "wheel/record.h"

#include "util/hash.h"
#include "util/text.h"

namespace jaxstack {
namespace {

constexpr std::string_view kSha256Prefix = "sha256=";

}  // namespace

std::string RecordEntry::sha256() const {
  return hash.starts_with(kSha256Prefix) ? digest_from_base64(hash.substr(kSha256Prefix.size()))
                                         : "";
}

void RecordEntry::set_content(std::string_view sha256, std::uint64_t bytes) {
  hash = std::string(kSha256Prefix) + digest_to_base64(sha256);
  size = std::to_string(bytes);
}

Record parse_record(std::string_view text) {
  Record record;
  Strings fields(1);
  const auto end_row = [&] {
    fields.resize(3);
    if (!fields[0].empty()) record.push_back({fields[0], fields[1], fields[2]});
    fields.assign(1, "");
  };
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted && text.substr(i, 2) == "\"\"") {
      fields.back() += text[++i];
    } else if (c == '"' && (quoted || fields.back().empty())) {
      quoted = !quoted;
    } else if (!quoted && c == ',') {
      fields.emplace_back();
    } else if (!quoted && (c == '\n' || c == '\r')) {
      end_row();
    } else {
      fields.back() += c;
    }
  }
  end_row();
  return record;
}

std::string format_record(const Record& record) {
  std::string text;
  for (const RecordEntry& entry : record) {
    text += fmt::format("{},{},{}\n", csv_field(entry.path), csv_field(entry.hash),
                        csv_field(entry.size));
  }
  return text;
}

}  // namespace jaxstack
