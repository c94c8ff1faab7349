// XLA's FFI and PJRT both state their version in a struct of 24 bytes: its own size, a null
// pointer, the major version 0, and the minor one. No symbol or string holds it, and running a
// stranger's library to ask is no way to audit it. But the code that fills the struct only stores
// constants.
//
// So each byte of the code is tried as the start of one of the few instructions that load or store
// a constant, and the stores of the last hundred bytes are put together by their base register.
// Four words in the right places do not come about by chance. Code of another shape gives no answer
// rather than a wrong one.

#include "binary/api_version.h"

#include <array>
#include <cstring>
#include <deque>

namespace jaxstack {
namespace {

constexpr std::uint32_t kVersionStructSize = 24;

template <typename T>
T number_in(std::string_view bytes, std::size_t at) {
  T value = 0;
  if (at + sizeof value <= bytes.size()) std::memcpy(&value, bytes.data() + at, sizeof value);
  return value;
}

class ConstantStores {
 public:
  // `place` is that of the version's struct in the one around it.
  ConstantStores(const ElfFile& library, int place, std::uint32_t least, std::uint32_t most)
      : place_(place), least_(least), most_(most) {
    if (const Elf64_Shdr* constants = library.find_section(".rodata")) {
      constants_ = library.text(constants);
      constants_address_ = constants->sh_addr;
    }
  }

  std::optional<int> scan(std::string_view code, std::uint64_t address) {
    for (at_ = 2; at_ + kLongest < code.size(); ++at_) try_opcode(code, address);
    return newest_;
  }

 private:
  static constexpr std::size_t kLongest = 12;
  static constexpr std::size_t kReach = 100;

  struct Held {
    std::string_view bytes;
    std::size_t at = 0;
  };
  struct Word {
    int base;
    int offset;
    std::uint32_t value;
    std::size_t at;
  };

  // `at_` is the opcode's place, so its prefixes lie before it.
  void try_opcode(std::string_view code, std::uint64_t address) {
    const auto byte = [&](std::size_t index) {
      return int{static_cast<std::uint8_t>(code[index])};
    };
    const int opcode = byte(at_);
    const int before = byte(at_ - 1);
    const bool is_vex = byte(at_ - 2) == 0xc5;
    const bool is_vector = before == 0x0f || is_vex;
    const int prefix = before == 0x0f ? byte(at_ - 2) : before;
    const int rex = (prefix & 0xf0) == 0x40 && !is_vex ? prefix : 0;
    const bool is_wide = !is_vector && (rex & 8) != 0;
    if (is_wide && (opcode & 0xf8) == 0xb8) {
      held(false, (opcode & 7) | (rex & 1) << 3) = {code.substr(at_ + 1, 8), at_};
      return;
    }
    const int form = byte(at_ + 1);
    const int operand = (form >> 3 & 7) | (rex & 4) << 1;
    if ((form & 0xc7) == 0x05) {
      if (is_vector ? opcode != 0x6f && opcode != 0x28 && opcode != 0x10 && opcode != 0x7e
                    : !is_wide || opcode != 0x8b)
        return;
      const std::uint64_t from =
          address + at_ + 6 + static_cast<std::uint64_t>(number_in<std::int32_t>(code, at_ + 2)) -
          constants_address_;
      const std::size_t size = is_vector && opcode != 0x7e ? 16 : 8;
      held(is_vector, operand) = {from < constants_.size() ? constants_.substr(from, size) : "",
                                  at_};
      return;
    }
    if ((form & 0xc0) != 0x40) return;
    const std::size_t next = at_ + ((form & 7) == 4 ? 3 : 2);
    const int base = (form & 7) | (rex & 1) << 3;
    const int offset = byte(next) - (byte(next) < 128 ? 0 : 256);
    if (opcode == 0xc7 && !is_vector && (operand & 7) == 0) {
      store(base, offset, code.substr(next + 1, 4));
      if (is_wide) store(base, offset + 4, {"\0\0\0\0", 4});
    } else if (is_vector ? opcode == 0x11 || opcode == 0x7f || opcode == 0x29 || opcode == 0xd6
                         : is_wide && opcode == 0x89) {
      if (const Held& value = held(is_vector, operand); at_ - value.at < kReach)
        store(base, offset, value.bytes.substr(0, opcode == 0xd6 ? 8 : 16));
    }
  }

  Held& held(bool is_vector, int number) {
    return registers_.at(static_cast<std::size_t>(is_vector ? 16 + number : number));
  }

  std::optional<std::uint32_t> word(int base, int offset) const {
    for (auto each = words_.rbegin(); each != words_.rend(); ++each) {
      if (each->base == base && each->offset == offset) return each->value;
    }
    return std::nullopt;
  }

  void store(int base, int offset, std::string_view bytes) {
    while (!words_.empty() && at_ - words_.front().at > kReach) words_.pop_front();
    for (std::size_t i = 0; i + 4 <= bytes.size(); i += 4)
      words_.push_back(
          {base, offset + static_cast<int>(i), number_in<std::uint32_t>(bytes, i), at_});
    // Without optimisation, the struct is first made on the stack, and every word is stored.
    constexpr int kFrameRegister = 5;
    for (const Word& first : words_) {
      if (first.value != kVersionStructSize || first.base != base) continue;
      const bool is_in_place = first.offset == place_;
      const std::uint32_t minor = word(base, first.offset + 20).value_or(0);
      if ((is_in_place || base == kFrameRegister) && word(base, first.offset + 4) == 0 &&
          word(base, first.offset + 8).value_or(is_in_place ? 0 : 1) == 0 &&
          word(base, first.offset + 16) == 0 && minor >= least_ && minor <= most_)
        newest_ = std::max(newest_.value_or(0), static_cast<int>(minor));
    }
  }

  int place_;
  std::uint32_t least_;
  std::uint32_t most_;
  std::string_view constants_;
  std::uint64_t constants_address_ = 0;
  std::size_t at_ = 0;
  std::array<Held, 32> registers_;
  std::deque<Word> words_;
  std::optional<int> newest_;
};

std::optional<int> stored_version(const ElfFile& library, int place, std::uint32_t least,
                                  std::uint32_t most) {
  const Elf64_Shdr* code = library.find_section(".text");
  if (code == nullptr || library.header().e_machine != EM_X86_64) return std::nullopt;
  return ConstantStores(library, place, least, most).scan(library.text(code), code->sh_addr);
}

}  // namespace

bool has_constant_text(const ElfFile& library, std::string_view text) {
  const Elf64_Shdr* section = library.find_section(".rodata");
  const std::string_view all =
      section == nullptr || section->sh_type == SHT_NOBITS ? "" : library.text(section);
  // Several times as fast as string_view's search, which stops at each first letter.
  return memmem(all.data(), all.size(), text.data(), text.size()) != nullptr;
}

bool has_ffi_handlers(const ElfFile& library) {
  return has_constant_text(library, "XLA_FFI_Metadata_Extension");
}

std::optional<int> ffi_minor_version(const ElfFile& library) {
  return stored_version(library, 8, 1, 99);
}

std::optional<int> pjrt_minor_version(const ElfFile& library) {
  // A plugin may have FFI handlers too, whose versions are all lower.
  constexpr std::uint32_t kLeast = 20;
  constexpr std::uint32_t kMost = 999;
  // One that is written in C or Rust has its whole table as data.
  for (const char* name : {".data", ".data.rel.ro", ".rodata"}) {
    const std::string_view data = library.text(library.find_section(name));
    for (std::size_t at = 0; at + 40 <= data.size(); at += 8) {
      if (number_in<std::uint64_t>(data, at + 16) != kVersionStructSize) continue;
      const auto size = number_in<std::uint64_t>(data, at);
      const auto minor = number_in<std::uint32_t>(data, at + 36);
      if (size >= 400 && size <= 4000 && size % 8 == 0 &&
          number_in<std::uint64_t>(data, at + 24) == 0 &&
          number_in<std::uint32_t>(data, at + 32) == 0 && minor >= kLeast && minor <= kMost)
        return static_cast<int>(minor);
    }
  }
  return stored_version(library, 16, kLeast, kMost);
}

}  // namespace jaxstack
