#include "testing/crash_report.h"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>

#include "binary/elf_file.h"

namespace jaxstack {
namespace {

constexpr std::string_view kFrameMark = "jaxstack-frame ";

// From a line "jaxstack-frame ADDRESS BASE PATH".
struct NativeFrame {
  std::uint64_t address = 0;
  std::uint64_t base = 0;
  std::string library;
  std::string function;
};

NativeFrame read_native_frame(std::string_view line) {
  NativeFrame frame;
  for (std::uint64_t* number : {&frame.address, &frame.base}) {
    const std::string_view digits = take_until(line, ' ');
    std::from_chars(digits.data(), digits.data() + digits.size(), *number, 16);
  }
  frame.library = line;
  return frame;
}

std::string readable_function(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  constexpr std::size_t kLongest = 200;
  const std::string name = plain ? plain.get() : symbol;
  return name.size() <= kLongest ? name : name.substr(0, kLongest) + "...";
}

// The whole symbol table has the functions that a library does not export, which are most.
void name_functions(const std::string& path, std::vector<NativeFrame>& frames) {
  const MappedElf library(path);
  const Elf64_Shdr* table = library.find_section(".symtab");
  if (table == nullptr) table = library.find_section(".dynsym");
  if (table == nullptr) return;
  const std::string_view names = library.text(&library.section(table->sh_link));
  for (NativeFrame& frame : frames) {
    if (frame.library != path) continue;
    const std::uint64_t place =
        frame.address - (library.header().e_type == ET_EXEC ? 0 : frame.base);
    for (const Elf64_Sym& symbol : library.items<Elf64_Sym>(table)) {
      if (place - symbol.st_value >= symbol.st_size || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC)
        continue;
      frame.function = readable_function(std::string(library.name_at(names, symbol.st_name)));
      break;
    }
  }
}

Strings describe_native_stack(std::vector<NativeFrame> frames) {
  std::set<std::string> libraries;
  for (const NativeFrame& frame : frames) {
    try {
      if (frame.library.starts_with('/') && libraries.insert(frame.library).second)
        name_functions(frame.library, frames);
    } catch (const Error&) {
      continue;  // Its frames keep their offsets.
    }
  }
  // Python's own frames follow, which its stack tells better.
  const auto interpreter = std::find_if(
      frames.begin() + 1, frames.end(),
      [](const NativeFrame& frame) { return frame.function.starts_with("_PyEval_EvalFrame"); });
  frames.erase(interpreter, frames.end());
  Strings lines = {"Native stack (most recent call first):"};
  std::size_t repeats = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const NativeFrame& frame = frames[i];
    if (i + 1 < frames.size() && frames[i + 1].address == frame.address) {
      ++repeats;
      continue;
    }
    lines.push_back(fmt::format(
        "  {}  {}{}",
        frame.library.empty() ? "(no library)" : fs::path(frame.library).filename().string(),
        frame.function.empty() ? fmt::format("+0x{:x}", frame.address - frame.base)
                               : frame.function,
        repeats == 0 ? "" : fmt::format(" ({} times)", repeats + 1)));
    repeats = 0;
  }
  return lines;
}

}  // namespace

std::string readable_crash(std::string_view log) {
  Strings lines;
  std::vector<NativeFrame> frames;
  while (!log.empty()) {
    const std::string line(take_until(log, '\n'));
    if (line.starts_with(kFrameMark)) {
      frames.push_back(read_native_frame(std::string_view(line).substr(kFrameMark.size())));
    } else if (!matches_any({"  File \"*/_pytest/*", "  File \"*/pluggy/*",
                             "  File \"*/_jaxstack_*.py\", *", "Extension modules: *"},
                            line)) {
      lines.push_back(line);
    }
  }
  std::string python = trim(join(lines, "\n"));
  if (frames.empty()) return python;
  return trim(python + "\n\n" + join(describe_native_stack(std::move(frames)), "\n"));
}

}  // namespace jaxstack
