#include "hot/precompiled_header.h"

#include <algorithm>

#include "bazel/source_watch.h"
#include "util/hash.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PrecompiledHeader, source, directives, is_eager, is_clang, files,
                                   signature)

namespace {

constexpr int kHeaderVersion = 2;
constexpr const char* kHeaderRecord = "header.json";

std::optional<PrecompiledHeader> fresh_header(const CompileJob& job, const fs::path& folder) {
  auto header = load_state_as<PrecompiledHeader>(folder / kHeaderRecord, kHeaderVersion);
  if (!header || header->signature != job.signature_of(header->files)) return std::nullopt;
  header->folder = folder;
  return header;
}

}  // namespace

Strings PrecompiledHeader::options() const {
  if (is_clang) return {"-include-pch", compiled_file()};
  return {"-include", text_file(), "-Werror=invalid-pch"};
}

std::vector<PrecompiledHeader> HeaderStore::usable(const CompileJob& job,
                                                   const Strings& files) const {
  std::vector<PrecompiledHeader> found;
  for (const fs::path& folder : glob_paths(escape_pattern(folder_ / job.kind()) + "-*")) {
    std::optional<PrecompiledHeader> header = fresh_header(job, folder);
    if (header && fs::exists(header->compiled_file()) &&
        std::includes(files.begin(), files.end(), header->files.begin(), header->files.end()))
      found.push_back(std::move(*header));
  }
  return found;
}

std::optional<PrecompiledHeader> HeaderStore::make(const CompileJob& job, const std::string& text,
                                                   PrecompiledHeader wanted) const {
  const std::string name = sha256(
      to_line({wanted.source, wanted.source.empty() ? text : wanted.directives, wanted.is_eager}));
  const fs::path folder = wanted.folder = folder_ / (job.kind() + "-" + name.substr(0, 16));
  if (std::optional<PrecompiledHeader> made = fresh_header(job, folder))
    return fs::exists(made->compiled_file()) ? made : std::nullopt;
  fs::remove_all(folder);
  // With the source's name and lines, messages are as they would be.
  write_file(wanted.text_file(), fmt::format("#line 1 {}\n{}", to_line(job.source), text));
  const std::int64_t started = change_time(File::open(wanted.text_file()).info());
  wait_for_next_tick();
  const fs::path draft = folder / "draft";
  const auto compile = [&](Strings options) {
    append(options, {"-MD", "-MF", folder / "header.d", "-x",
                     job.is_c() ? "c-header" : "c++-header", wanted.text_file()});
    return runner_.query(job.from_elsewhere(folder).command(options)).ok();
  };
  if (!compile({"-E", "-o", "/dev/null"})) return std::nullopt;
  wanted.files = read_dependencies(folder / "header.d", folder);
  std::erase(wanted.files, job.source);
  Strings options = {"-c", "-o", draft};
  if (wanted.is_eager) options.emplace_back("-fpch-instantiate-templates");
  const bool is_made = compile(options);
  wanted.signature = job.signature_of(wanted.files);
  if (job.was_written_since(wanted.files, started)) return std::nullopt;
  if (is_made) fs::rename(draft, wanted.compiled_file());
  save_state(folder / kHeaderRecord, kHeaderVersion, wanted);
  return is_made ? std::optional(wanted) : std::nullopt;
}

void HeaderStore::limit(std::uint64_t bytes) const {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_use;
  std::error_code absent;
  for (const fs::path& folder : list_directory(folder_))
    by_use.emplace(fs::last_write_time(folder, absent), folder);
  std::uint64_t used = 0;
  for (const auto& [time, folder] : by_use) {
    std::uint64_t size = 0;
    for (const fs::path& file : list_directory(folder)) {
      const std::uint64_t one = fs::file_size(file, absent);
      size += absent ? 0 : one;
    }
    if (used + size <= bytes) {
      used += size;
    } else if (size <= bytes) {
      fs::remove_all(folder);
    } else {
      for (const bool is_clang : {false, true})
        fs::remove(PrecompiledHeader{.folder = folder, .is_clang = is_clang}.compiled_file());
    }
  }
}

}  // namespace jaxstack
