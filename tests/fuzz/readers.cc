// Feeds libFuzzer's input to whichever reader its first bytes suit. Only an Error may come out.

#include <sys/mman.h>

#include "binary/device_code.h"
#include "binary/loader.h"
#include "binary/search_path_edit.h"
#include "wheel/archive.h"
#include "wheel/requirement.h"
#include "wheel/version.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

void read_library(const ByteSource& bytes) {
  const ElfFile elf(bytes);
  const LibraryFile file = {"", Linkage::read(elf)};
  for_each_import(elf, file.linkage, [](const Import&) {});
  const LibraryLookup lookup = [&](const fs::path& path) {
    return path == "/a/b.so" ? &file : nullptr;
  };
  Loader({}, lookup, file.linkage.machine).open("/a/b.so");
  for (const std::string& target : gpu_targets(elf)) {
    runs_on(target, "gfx1100");
    runs_on(target, "sm_90");
  }
  if (file.linkage.is_dynamic) plan_search_path(elf, {DT_RUNPATH, "$ORIGIN"});
}

void read_wheel(const fs::path& path) {
  const Archive archive(path);
  for (const Member& member : archive.members()) {
    const MemberReader reader(archive, member);
    // Without `verify` first, so that a wrong CRC does not shield the readers behind it.
    if (ElfFile::is_elf(reader)) read_library(reader);
  }
  for (const Member& member : archive.members()) MemberReader(archive, member).verify();
  WheelInfo::read(archive);
}

void read_words(const std::string& text) {
  const auto record = parse_record(text);
  if (parse_record(format_record(record)) != record) __builtin_trap();
  metadata_fields(text);
  const Requirement requirement = Requirement::parse(text);
  requirement.applies_to({"3.12", "x86_64"});
  can_be_satisfied(requirement.specifiers);
  const WheelName name = WheelName::parse(text);
  name.supports_python("3.13t");
  name.architecture();
}

}  // namespace
}  // namespace jaxstack

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(data, data + size);
  const jaxstack::File file(memfd_create("input", 0), "the input");
  file.write_at(0, input);
  const std::string path = "/proc/self/fd/" + std::to_string(file.descriptor());
  try {
    if (input.starts_with(ELFMAG)) {
      jaxstack::read_library(jaxstack::FileBytes(path));
    } else if (input.starts_with("PK")) {
      jaxstack::read_wheel(path);
    } else {
      // Most of these are whole libraries with a damaged first word.
      jaxstack::read_words(input.substr(0, 256));
    }
  } catch (const jaxstack::Error&) {
    return 0;
  }
  return 0;
}
