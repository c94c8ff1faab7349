#include "graft/same_code.h"

#include <algorithm>

#include "graft/frames.h"
#include "graft/merged_strings.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Knows each section by its content, and in each further round by that of the sections which it
// refers to, so that no local name or number counts.
class CodeDigest {
 public:
  explicit CodeDigest(const ObjectFile& object)
      : object_(object), frames_(object), known_(object.sections().size()) {
    std::vector<Strings> names(known_.size());
    for (const ObjectSymbol& symbol : object.symbols()) {
      // Two statics may differ in nothing but their names.
      const bool is_static = symbol.is_named() && object.is_mutable(symbol.section);
      if (symbol.is_global() || is_static)
        names[symbol.section].push_back(
            fmt::format("{} {} {} {} {} {}", symbol.name.substr(0, symbol.name.find('.')),
                        symbol.value, symbol.size, symbol.binding, symbol.type, symbol.visibility));
    }
    for (std::uint32_t i = 0; i < known_.size(); ++i) {
      const Elf64_Shdr& section = object.section(i);
      std::sort(names[i].begin(), names[i].end());
      const bool has_bytes = is_listed(i) && section.sh_type != SHT_NOBITS;
      known_[i] = crc64(fmt::format("{} {} {} {} {} {}", join(names[i], " "), section.sh_type,
                                    section.sh_flags, section.sh_addralign,
                                    is_listed(i) ? section.sh_size : 0,
                                    has_bytes ? object.text(&section) : ""));
    }
  }

  std::vector<std::uint64_t> finish() {
    constexpr int kRounds = 3;
    for (int round = 0; round < kRounds; ++round) refine();
    std::vector<std::uint64_t> all = {known_.at(0)};
    std::vector<std::uint64_t> initializers;
    for (std::uint32_t i = 1; i < known_.size(); ++i) {
      if (is_listed(i))
        (object_.section(i).sh_type == SHT_INIT_ARRAY ? initializers : all).push_back(known_[i]);
    }
    std::sort(all.begin(), all.end());
    all.insert(all.end(), initializers.begin(), initializers.end());
    return all;
  }

 private:
  // Frames count with their functions, and merged constants where they are used.
  bool is_listed(std::uint32_t index) const {
    return (object_.section(index).sh_flags & (SHF_ALLOC | SHF_MERGE)) == SHF_ALLOC &&
           index != frames_.section && object_.section_name(index) != ".sframe";
  }

  std::string describe(const Elf64_Rela& field) const {
    const ObjectSymbol& symbol = object_.symbol_of(field);
    const Elf64_Shdr& section = object_.section(symbol.section);
    const auto offset = static_cast<std::int64_t>(symbol.value) + field.r_addend;
    if (symbol.is_global()) return fmt::format("{} {}", symbol.name, field.r_addend);
    if (const std::optional<MergedString> string = MergedString::of(object_, field))
      return fmt::format("{} {}", string->bytes, offset - static_cast<std::int64_t>(string->start));
    if ((section.sh_flags & SHF_MERGE) == 0 || section.sh_entsize == 0)
      return fmt::format("{} {}", known_[symbol.section], offset);
    const auto place =
        symbol.type == STT_SECTION ? static_cast<std::uint64_t>(offset) : symbol.value;
    const std::uint64_t start = place - place % section.sh_entsize;
    return fmt::format("{} {}", object_.content(symbol.section, start, section.sh_entsize),
                       offset - static_cast<std::int64_t>(start));
  }

  std::string describe(std::span<const Elf64_Rela> fields, std::uint64_t start) const {
    std::string text;
    for (const Elf64_Rela& field : fields)
      text += fmt::format("{} {} {};", field.r_offset - start, ELF64_R_TYPE(field.r_info),
                          describe(field));
    return text;
  }

  // Without its length, its link to the shared entry, and the padding of the last one.
  std::string describe(const ObjectFrames::Frame& frame) const {
    constexpr std::uint64_t kHead = ObjectFrames::kFunctionField;
    std::string bytes = object_.content(frames_.section, frame.offset + kHead, frame.size - kHead);
    bytes.erase(bytes.find_last_not_of('\0') + 1);
    return bytes + describe(frame.relocations, frame.offset);
  }

  void refine() {
    std::vector<std::uint64_t> next = known_;
    for (std::uint32_t i = 1; i < known_.size(); ++i) {
      if (!is_listed(i)) continue;
      std::string text = std::to_string(known_[i]) + describe(object_.relocations(i), 0);
      for (const ObjectFrames::Frame* frame : frames_.of(i))
        text += describe(*frame) + describe(frames_.by_offset.at(frame->common));
      next[i] = crc64(text);
    }
    known_ = std::move(next);
  }

  const ObjectFile& object_;
  ObjectFrames frames_;
  std::vector<std::uint64_t> known_;  // By section. The first stands for the undefined symbols.
};

}  // namespace

bool have_same_code(const ObjectFile& left, const ObjectFile& right) {
  return CodeDigest(left).finish() == CodeDigest(right).finish();
}

}  // namespace jaxstack
