#include "binary/device_code.h"

#include <zlib.h>
#include <zstd.h>

#include <cstring>
#include <functional>
#include <map>
#include <memory>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

using Targets = std::set<std::string>;

constexpr std::string_view kPlainBundle = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedBundle = "CCOB";
constexpr std::uint64_t kPtx = 1;  // The kind of an entry of a CUDA fat binary.
constexpr std::uint64_t kBundleAlignment = 4096;
// Room for the list of entries at the start of a bundle: about 250 of them.
constexpr std::size_t kBundleListBytes = 16 << 10;

// Little-endian fields at the start of some bytes.
class Fields {
 public:
  Fields(const ElfFile& library, std::vector<char> bytes)
      : library_(library), bytes_(std::move(bytes)) {}

  bool starts_with(std::string_view magic) const {
    return bytes_.size() >= magic.size() && text(0, magic.size()) == magic;
  }

  std::string_view text(std::uint64_t at, std::uint64_t size) const {
    if (at > bytes_.size() || size > bytes_.size() - at) {
      throw library_.damaged("its GPU code is cut short");
    }
    return {bytes_.data() + at, size};
  }

  std::uint64_t number(std::uint64_t at, std::size_t size) const {
    std::uint64_t value = 0;
    std::memcpy(&value, text(at, size).data(), size);
    return value;
  }

 private:
  const ElfFile& library_;
  std::vector<char> bytes_;
};

std::vector<char> section_bytes(const ElfFile& library, const Elf64_Shdr& section, std::uint64_t at,
                                std::uint64_t most) {
  return library.read<char>(section.sh_offset + at, std::min(most, section.sh_size - at));
}

// Returns the size of the bundle. An entry is an offset, a size, and an id with its length.
std::uint64_t read_bundle_list(const Fields& bundle, Targets& targets) {
  std::uint64_t at = kPlainBundle.size() + 8;
  std::uint64_t end = 0;
  for (std::uint64_t left = bundle.number(kPlainBundle.size(), 8); left > 0; --left) {
    end = std::max(end, bundle.number(at, 8) + bundle.number(at + 8, 8));
    const std::string_view id = bundle.text(at + 24, bundle.number(at + 16, 8));
    for (const std::string_view start : {"-gfx", "-amdgcnspirv"}) {
      if (contains(id, start)) targets.emplace(id.substr(id.find(start) + 1));
    }
    at += 24 + id.size();
  }
  return end;
}

// Only the start is unpacked: the code itself is a hundred times larger.
std::vector<char> unpack_start(const std::vector<char>& packed, bool is_zstd) {
  std::vector<char> start(kBundleListBytes);
  if (is_zstd) {
    const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                          ZSTD_freeDCtx);
    ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, 30);
    ZSTD_inBuffer input = {packed.data(), packed.size(), 0};
    ZSTD_outBuffer output = {start.data(), start.size(), 0};
    const bool failed = ZSTD_isError(ZSTD_decompressStream(context.get(), &output, &input)) != 0;
    start.resize(failed ? 0 : output.pos);
  } else {
    uLongf size = start.size();
    uncompress(reinterpret_cast<Bytef*>(start.data()), &size,
               reinterpret_cast<const Bytef*>(packed.data()), packed.size());
    start.resize(size);
  }
  return start;
}

// Returns the size of the bundle; 0 where its header does not tell.
std::uint64_t read_compressed_bundle(const ElfFile& library, const Elf64_Shdr& section,
                                     std::uint64_t at, const Fields& header, Targets& targets) {
  const std::uint64_t version = header.number(4, 2);
  if (version < 1 || version > 3) return 0;
  const std::uint64_t header_size = version == 1 ? 20 : version == 2 ? 24 : 32;
  const std::uint64_t size = version == 1 ? 0 : header.number(8, version == 2 ? 4 : 8);
  header.text(0, header_size);
  constexpr std::uint64_t kOneBlock = 160 << 10;
  const std::vector<char> packed =
      section_bytes(library, section, at + header_size,
                    size > header_size ? std::min(kOneBlock, size - header_size) : kOneBlock);
  const Fields bundle(library, unpack_start(packed, header.number(6, 2) == 1));
  if (!bundle.starts_with(kPlainBundle)) throw library.damaged("its GPU code does not unpack");
  read_bundle_list(bundle, targets);
  return size;
}

// There is one bundle per translation unit.
void read_hip_bundles(const ElfFile& library, const Elf64_Shdr& section, Targets& targets) {
  for (std::uint64_t at = 0; at < section.sh_size;) {
    throw_if_interrupted();
    const Fields header(library, section_bytes(library, section, at, 32));
    std::uint64_t size = 0;
    if (header.starts_with(kPlainBundle)) {
      size = read_bundle_list({library, section_bytes(library, section, at, kBundleListBytes)},
                              targets);
    } else if (header.starts_with(kCompressedBundle)) {
      size = read_compressed_bundle(library, section, at, header, targets);
    }
    if (size > section.sh_size - at) throw library.damaged("its GPU code is cut short");
    at += (std::max<std::uint64_t>(size, 1) + kBundleAlignment - 1) / kBundleAlignment *
          kBundleAlignment;
  }
}

// NVIDIA does not document this layout. The tests compare it with what nvcc was asked to build.
void read_cuda_entry(const Fields& entry, Targets& targets) {
  constexpr std::uint64_t kMachineCode = 2;
  constexpr std::uint64_t kThisGpuOnly = 1 << 20;
  constexpr std::uint64_t kThisFamilyOnly = 1 << 21;
  const std::uint64_t kind = entry.number(0, 2);
  if (kind != kPtx && kind != kMachineCode) return;
  const std::uint64_t flags = entry.number(40, 8);
  targets.insert(fmt::format("{}_{}{}", kind == kPtx ? "compute" : "sm", entry.number(28, 4),
                             (flags & kThisGpuOnly) != 0      ? "a"
                             : (flags & kThisFamilyOnly) != 0 ? "f"
                                                              : ""));
}

void for_each_cuda_entry(const ElfFile& library, const Elf64_Shdr& section,
                         const std::function<void(const Fields&)>& visit) {
  constexpr std::uint64_t kHeaderSize = 16;
  constexpr std::uint64_t kEntrySize = 48;
  for (std::uint64_t at = 0; at + kHeaderSize <= section.sh_size;) {
    throw_if_interrupted();
    const Fields header(library, section_bytes(library, section, at, kHeaderSize));
    if (!header.starts_with("\x50\xed\x55\xba")) {
      at += 8;
      continue;
    }
    at += kHeaderSize;
    if (header.number(8, 8) > section.sh_size - at)
      throw library.damaged("its GPU code is cut short");
    for (const std::uint64_t end = at + header.number(8, 8); at < end;) {
      const Fields entry(library, section_bytes(library, section, at, kEntrySize));
      const std::uint64_t size = entry.number(4, 4) + std::min(entry.number(8, 8), end);
      if (size < kEntrySize || size > end - at) throw library.damaged("its GPU code is cut short");
      visit(entry);
      at += size;
    }
  }
}

void read_cuda_binaries(const ElfFile& library, const Elf64_Shdr& section, Targets& targets) {
  for_each_cuda_entry(library, section,
                      [&](const Fields& entry) { read_cuda_entry(entry, targets); });
}

// A CUDA target runs on later GPUs of its major version, and PTX on all later ones.
bool runs_on_nvidia(const std::string& target, const std::string& gpu) {
  const std::vector<int> built = version_numbers(target.substr(target.find('_') + 1));
  const std::vector<int> present = version_numbers(gpu.substr(3));
  if (built.empty() || present.empty() || built[0] > present[0]) return false;
  if (target.ends_with('a')) return built[0] == present[0];
  return built[0] / 10 == present[0] / 10 ||
         (target.starts_with("compute_") && !target.ends_with('f'));
}

}  // namespace

std::set<std::string> gpu_targets(const ElfFile& library) {
  Targets targets;
  for (const bool is_hip : {true, false}) {
    const Elf64_Shdr* section = library.find_section(is_hip ? ".hip_fatbin" : ".nv_fatbin");
    if (section == nullptr || section->sh_type == SHT_NOBITS) continue;
    library.check_range(section->sh_offset, section->sh_size);
    (is_hip ? read_hip_bundles : read_cuda_binaries)(library, *section, targets);
  }
  return targets;
}

int newest_ptx_major(const ElfFile& library) {
  const Elf64_Shdr* section = library.find_section(".nv_fatbin");
  if (section == nullptr || section->sh_type == SHT_NOBITS) return 0;
  library.check_range(section->sh_offset, section->sh_size);
  int newest = 0;
  for_each_cuda_entry(library, *section, [&](const Fields& entry) {
    if (entry.number(0, 2) == kPtx)
      newest = std::max(newest, static_cast<int>(entry.number(26, 2)));
  });
  return newest;
}

bool runs_on(const std::string& target, const std::string& gpu) {
  const bool for_nvidia = target.starts_with("sm_") || target.starts_with("compute_");
  if (gpu.starts_with("sm_")) return for_nvidia && runs_on_nvidia(target, gpu);
  // From the table of generic processors in LLVM's guide to the AMDGPU backend.
  static const std::map<std::string, Strings> families = {
      {"gfx9-generic", {"gfx90[02469c]"}},
      {"gfx9-4-generic", {"gfx94[012]", "gfx950"}},
      {"gfx10-1-generic", {"gfx101?"}},
      {"gfx10-3-generic", {"gfx103?"}},
      {"gfx11-generic", {"gfx110?", "gfx115?"}},
      {"gfx12-generic", {"gfx120?"}},
      {"amdgcnspirv", {"gfx*"}}};
  const std::string processor = target.substr(0, target.find(':'));
  const auto family = families.find(processor);
  return family == families.end() ? processor == gpu : matches_any(family->second, gpu);
}

}  // namespace jaxstack
