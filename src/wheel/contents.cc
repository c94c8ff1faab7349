#include "wheel/contents.h"

#include <numeric>
#include <thread>

#include "binary/api_version.h"
#include "binary/device_code.h"
#include "util/hash.h"
#include "util/parallel.h"
#include "wheel/archive.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

// Each takes up to 20 MB, besides a library's symbol tables.
constexpr std::size_t kMaxReaders = 6;

// Each of these means another pass over a part of the library, so they are read only where the
// wheel's requirements could be at odds with them.
void read_interfaces(const ElfFile& elf, const WheelInfo& info, WheelBinary& binary) {
  const bool needs_jax =
      std::any_of(info.requirements.begin(), info.requirements.end(), [](const std::string& line) {
        return contains(Strings{"jax", "jaxlib"}, requirement_name(line));
      });
  const bool is_part_of_jax =
      matches_any({"jaxlib", "jax-*[0-9]-plugin", "jax-*[0-9]-pjrt"}, info.distribution);
  const Elf64_Shdr* constants = elf.find_section(".rodata");
  constexpr std::uint64_t kMostForAnyWheel = 4 << 20;
  if (!needs_jax &&
      (is_part_of_jax || (constants != nullptr && constants->sh_size > kMostForAnyWheel)))
    return;
  if (contains(elf.dynamic_names(), {"GetPjrtApi\0", 11})) {
    binary.pjrt_minor = pjrt_minor_version(elf).value_or(0);
  } else if (has_ffi_handlers(elf)) {
    binary.has_ffi = true;
    binary.ffi_minor = ffi_minor_version(elf).value_or(0);
  }
}

std::optional<WheelBinary> read_binary(const ByteSource& reader, const std::string& path,
                                       const WheelInfo& info, bool with_gpu_targets) {
  if (!ElfFile::is_elf(reader)) return std::nullopt;
  const ElfFile elf(reader);
  const std::uint16_t machine = elf.header().e_machine;
  // Code objects for GPUs, and object files, are data to the loader.
  if (machine == EM_AMDGPU || machine == EM_CUDA || elf.segments().empty()) return std::nullopt;
  static const Policies policies = *Policies::of("x86_64");
  WheelBinary binary = {path, Linkage::read(elf), {}, {}, {}};
  for_each_import(elf, binary.linkage, [&](const Import& import) {
    if (import.version != nullptr)
      binary.symbol_of_version.try_emplace(import.version->name, import.name);
    if (!import.weak && (policies.restricts(import.name) || import.name == "PyFPE_jbuf")) {
      binary.restricted_imports.emplace_back(import.name);
    }
  });
  if (!with_gpu_targets) return binary;
  read_interfaces(elf, info, binary);
  binary.gpu_targets = gpu_targets(elf);
  if (binary.gpu_targets.empty()) return binary;
  if (binary.gpu_targets.begin()->starts_with("compute_")) binary.ptx_major = newest_ptx_major(elf);
  binary.compilers = elf.comment();
  return binary;
}

void sort_binaries(std::vector<std::optional<WheelBinary>>& binaries, WheelContents& wheel) {
  wheel.architecture = wheel.name.architecture();
  for (std::optional<WheelBinary>& binary : binaries) {
    if (!binary) continue;
    const std::string architecture = Policies::architecture_of(binary->linkage.machine);
    if (wheel.architecture.empty()) wheel.architecture = architecture;
    if (architecture == wheel.architecture) {
      wheel.binaries.push_back(std::move(*binary));
    } else {
      wheel.foreign_binaries.push_back(binary->path);
    }
  }
}

// The name that the wheel had, from the tags in its WHEEL file.
WheelName name_of_installed(const WheelInfo& info) {
  WheelName name = {info.distribution, info.version, "", {}, {}, {}};
  for (const auto& [field, value] : metadata_fields(info.wheel_text)) {
    const Strings parts = split(lower(value), "-");
    if (field != "tag" || parts.size() != 3) continue;
    std::size_t index = 0;
    for (Strings* list : {&name.pythons, &name.abis, &name.platforms}) {
      for (const std::string& tag : split(parts[index++], ".")) {
        if (!contains(*list, tag)) list->push_back(tag);
      }
    }
  }
  return name;
}

}  // namespace

WheelContents WheelContents::read(const fs::path& file, bool with_gpu_targets) {
  const Archive archive(file);
  WheelContents wheel = {file, WheelName::parse(file), WheelInfo::read(archive), "", {}, {}, {}};
  if (wheel.info.wheel_text.empty()) throw archive.invalid("it has no WHEEL file");
  const std::vector<Member>& members = archive.members();
  std::vector<std::size_t> largest_first(members.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](std::size_t a, std::size_t b) { return members[a].size > members[b].size; });

  wheel.files.resize(members.size());
  std::vector<std::optional<WheelBinary>> binaries(members.size());
  std::vector<std::optional<Archive>> archives(
      std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, kMaxReaders));
  in_parallel(members.size(), archives.size(), [&](std::size_t item, std::size_t worker) {
    if (worker != 0 && !archives[worker]) archives[worker].emplace(file);
    const std::size_t index = largest_first[item];
    const Member& member = members[index];
    const MemberReader reader(worker == 0 ? archive : *archives[worker], member);
    wheel.files[index].path = member.name;
    wheel.files[index].set_content(reader.verify(), member.size);
    binaries[index] = read_binary(reader, member.name, wheel.info, with_gpu_targets);
  });

  sort_binaries(binaries, wheel);
  return wheel;
}

WheelContents WheelContents::read_installed(const fs::path& info_folder) {
  WheelInfo info = WheelInfo::of_metadata(read_text(info_folder / "METADATA"), info_folder);
  info.info_folder = info_folder.filename();
  info.wheel_text = read_text(info_folder / "WHEEL");
  info.record = parse_record(read_text(info_folder / "RECORD"));
  // An installer gives no hash for what it makes itself, such as bytecode.
  std::erase_if(info.record, [](const RecordEntry& entry) { return entry.hash.empty(); });
  WheelContents wheel = {info_folder, name_of_installed(info), info, "", {}, {}, {}};
  if (info.distribution.empty() || info.record.empty() || wheel.name.platforms.empty()) {
    throw Error(info_folder.string() + " lacks a METADATA, a RECORD or a WHEEL file",
                "audit the wheel's file in its place");
  }
  for (const RecordEntry& entry : info.record) {
    if (fs::is_regular_file(info_folder.parent_path() / entry.path)) wheel.files.push_back(entry);
  }
  std::vector<std::optional<WheelBinary>> binaries(wheel.files.size());
  in_parallel(binaries.size(),
              std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, kMaxReaders),
              [&](std::size_t index, std::size_t /*worker*/) {
                RecordEntry& entry = wheel.files[index];
                const FileBytes bytes(info_folder.parent_path() / entry.path);
                entry.set_content(sha256_of(bytes.file()), bytes.size());
                binaries[index] = read_binary(bytes, entry.path, info, true);
              });
  sort_binaries(binaries, wheel);
  return wheel;
}

Strings WheelContents::record_problems() const {
  std::map<std::string, RecordEntry> listed;
  for (const RecordEntry& entry : info.record) {
    if (!entry.path.ends_with('/')) listed[entry.path] = entry;
  }
  Strings unlisted;
  Strings different;
  for (const RecordEntry& file : files) {
    const auto entry = listed.extract(file.path);
    // RECORD cannot list itself or its signatures.
    if (matches_any({escape_pattern(info.info_folder) + "/RECORD*"}, file.path)) continue;
    if (entry.empty()) {
      unlisted.push_back(file.path);
      continue;
    }
    const RecordEntry& claim = entry.mapped();
    // With a stronger hash than SHA-256, which is rare, the size and the archive's CRC must do.
    const bool stronger = claim.hash.starts_with("sha384=") || claim.hash.starts_with("sha512=");
    const bool same_hash = stronger || claim.hash == file.hash || claim.hash == file.hash + "=";
    if (!same_hash || (!claim.size.empty() && claim.size != file.size))
      different.push_back(file.path);
  }
  Strings problems;
  if (!different.empty())
    problems.push_back("RECORD has another hash or size for " + summarize(different));
  if (!unlisted.empty()) problems.push_back("RECORD does not list " + summarize(unlisted));
  if (!listed.empty())
    problems.push_back("RECORD lists what is not there: " + summarize(keys_of(listed)));
  return problems;
}

Strings WheelContents::naming_problems() const {
  Strings problems;
  if (normalize_name(name.distribution) != info.distribution ||
      Version::parse(name.version) != Version::parse(info.version)) {
    problems.push_back(fmt::format("its name says {} {}, but METADATA {} {}", name.distribution,
                                   name.version, info.distribution, info.version));
  }
  std::set<std::string> listed;
  for (const auto& [field, value] : metadata_fields(info.wheel_text)) {
    // Some packers write the short form of a file name here too.
    const Strings parts = split(lower(value), "-");
    if (field != "tag" || parts.size() != 3 || value.size() > 256) continue;
    const Strings tags =
        WheelName{"", "", "", split(parts[0], "."), split(parts[1], "."), split(parts[2], ".")}
            .tags();
    listed.insert(tags.begin(), tags.end());
  }
  const Strings named = name.tags();
  if (listed != std::set(named.begin(), named.end())) {
    problems.push_back(
        fmt::format("its name has the tags {}, but its WHEEL file {}", summarize(named),
                    listed.empty() ? "none" : summarize({listed.begin(), listed.end()})));
  }
  return problems;
}

std::string installed_path(const std::string& member) {
  const Strings parts = split(member, "/");
  const bool moves_up = parts.size() > 2 && parts[0].ends_with(".data") &&
                        (parts[1] == "platlib" || parts[1] == "purelib");
  return join({parts.begin() + (moves_up ? 2 : 0), parts.end()}, "/");
}

}  // namespace jaxstack
