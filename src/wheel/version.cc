#include "wheel/version.h"

#include <limits>
#include <regex>

#include "util/text.h"

namespace jaxstack {
namespace {

std::pair<std::string, std::string> split_clause(const std::string& clause) {
  const std::size_t start = std::min(clause.find_first_not_of("<>=!~ "), clause.size());
  return {trim(clause.substr(0, start)), trim(clause.substr(start))};
}

}  // namespace

std::optional<Version> Version::parse(const std::string& text) {
  static const std::regex form(
      R"(v?(?:(\d{1,18})!)?(\d{1,18}(?:\.\d{1,18})*))"
      R"((?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d{1,18})?)?)"
      R"((-(\d{1,18})|[-_.]?(?:post|rev|r)[-_.]?(\d{1,18})?)?)"
      R"(([-_.]?dev[-_.]?(\d{1,18})?)?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?)");
  constexpr std::size_t kLongest = 256;
  Version version;
  version.text_ = lower(trim(text));
  std::smatch parts;
  if (version.text_.size() > kLongest || !std::regex_match(version.text_, parts, form))
    return std::nullopt;
  const auto number = [&](std::size_t part) { return std::stoll("0" + parts.str(part)); };
  version.epoch_ = number(1);
  for (const std::string& piece : split(parts.str(2), "."))
    version.release_.push_back(std::stoll(piece));
  if (parts[3].matched)
    version.stage_ = parts.str(3)[0] == 'a' ? 0 : parts.str(3)[0] == 'b' ? 1 : 2;
  version.stage_number_ = number(4);
  if (parts[5].matched) version.post_ = number(6) + number(7);
  if (parts[8].matched) version.dev_ = number(9);
  version.local_ = join(split(parts.str(10), "-_."), ".");
  return version;
}

std::string Version::suffix() const {
  constexpr std::array kStages = {"a", "b", "rc"};
  std::string text;
  if (stage_ != kAbsent)
    text = fmt::format("{}{}", kStages.at(static_cast<std::size_t>(stage_)), stage_number_);
  if (post_ != kAbsent) text += fmt::format(".post{}", post_);
  if (dev_ != kAbsent) text += fmt::format(".dev{}", dev_);
  return local_.empty() ? text : text + "+" + local_;
}

int Version::order(const Version& other) const {
  const std::size_t length = std::max(release_.size(), other.release_.size());
  const auto key = [length](const Version& v) {
    constexpr std::int64_t kLast = std::numeric_limits<std::int64_t>::max();
    std::vector<std::int64_t> numbers = v.release_;
    numbers.resize(length);
    // 1.0.dev1 comes before 1.0a1, but 1.0.post1.dev1 after 1.0.
    const bool only_dev = v.dev_ != kAbsent && v.post_ == kAbsent;
    return std::tuple(v.epoch_, numbers, v.stage_ != kAbsent || only_dev ? v.stage_ : kLast,
                      v.stage_number_, v.post_, v.dev_ == kAbsent ? kLast : v.dev_);
  };
  return key(*this) == key(other) ? 0 : std::is_lt(key(*this) <=> key(other)) ? -1 : 1;
}

bool Version::starts_with(const Version& prefix, std::size_t length) const {
  std::vector<std::int64_t> ours = release_;
  std::vector<std::int64_t> theirs = prefix.release_;
  ours.resize(length);
  theirs.resize(length);
  return epoch_ == prefix.epoch_ && ours == theirs;
}

bool Version::same_release(const Version& other) const {
  return starts_with(other, std::max(release_.size(), other.release_.size()));
}

bool Version::meets(const std::string& operation, const std::string& operand) const {
  if (operation == "===") return text_ == lower(operand);
  const bool is_prefix = operand.ends_with(".*");
  const std::optional<Version> bound =
      parse(operand.substr(0, operand.size() - (is_prefix ? 2 : 0)));
  if (!bound) return false;
  const int side = order(*bound);
  if (operation == "==" || operation == "!=") {
    const bool equal = is_prefix ? starts_with(*bound, bound->release_.size())
                                 : side == 0 && (bound->local_.empty() || local_ == bound->local_);
    return equal == (operation == "==");
  }
  if (operation == "~=") return side >= 0 && starts_with(*bound, bound->release_.size() - 1);
  if (operation == ">=") return side >= 0;
  if (operation == "<=") return side <= 0;
  // `<2` keeps out the pre-releases of 2, and `>2` its post-releases.
  const auto is_pre = [](const Version& v) { return v.stage_ != kAbsent || v.dev_ != kAbsent; };
  Version base = *this;
  base.dev_ = kAbsent;
  if (operation == "<") {
    return side < 0 &&
           (is_pre(*bound) || !is_pre(*this) ||
            !(bound->post_ == kAbsent ? same_release(*bound) : base.order(*bound) == 0));
  }
  base.post_ = kAbsent;
  return operation == ">" && side > 0 && (post_ == kAbsent || base.order(*bound) != 0);
}

bool Version::satisfies(const std::string& specifiers) const {
  const Strings clauses = split(specifiers, ",");
  return std::all_of(clauses.begin(), clauses.end(), [&](const std::string& clause) {
    const auto [operation, operand] = split_clause(clause);
    return trim(clause).empty() || meets(operation, operand);
  });
}

bool can_be_satisfied(const std::string& specifiers) {
  // Each range that is left starts at a bound, just above one, or where a prefix ends.
  Strings candidates = {"0"};
  for (const std::string& clause : split(specifiers, ",")) {
    const std::string operand = replace_all(split_clause(clause).second, ".*", "");
    std::vector<int> numbers = version_numbers(operand);
    if (numbers.empty()) continue;
    const std::string release = dotted(numbers);
    append(candidates, {operand, release, release + ".0.0.0.1"});
    const std::int64_t next = std::int64_t{numbers.back()} + 1;
    candidates.push_back(release.substr(0, release.rfind('.') + 1) + std::to_string(next));
  }
  return std::any_of(candidates.begin(), candidates.end(), [&](const std::string& candidate) {
    const std::optional<Version> version = Version::parse(candidate);
    return version && version->satisfies(specifiers);
  });
}

std::string release_named(const std::string& text) {
  std::string version = lower(trim(text));
  for (const std::string_view prefix : {"rocm-", "jaxlib", "jax", "==", "-", "v"}) {
    if (version.starts_with(prefix)) version.erase(0, prefix.size());
  }
  return contains(version, ".") && Version::parse(version) ? version : "";
}

}  // namespace jaxstack
