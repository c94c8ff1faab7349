#include "hot/precompiled_header.h"

#include <algorithm>
#include <filesystem>
#include <map>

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

// A line such as `# 12 "a.h" 1`.
struct LineMarker {
  std::string_view file;
  bool enters = false;
  bool returns = false;

  static std::optional<LineMarker> of(std::string_view line) {
    const std::size_t first = line.find('"');
    const std::size_t last = line.rfind('"');
    if (!line.starts_with("# ") || first == last) return std::nullopt;
    std::string_view file = line.substr(first + 1, last - first - 1);
    while (file.starts_with("./")) file.remove_prefix(2);
    return LineMarker{file, line.substr(last).starts_with("\" 1"),
                      line.substr(last).starts_with("\" 2")};
  }
};

// Cuts preprocessed text into pieces that do not depend on the order of its headers.
class StatementDigests {
 public:
  explicit StatementDigests(std::vector<std::uint64_t>& digests) : digests_(digests) {}

  void read(std::string_view line) {
    for (const char letter : line) {
      // Where a compiler breaks or indents its lines depends on what came before.
      if (letter != ' ') statement_ += letter;
      if (letter == '{') open_block();
      if (letter == ';' || letter == '}') end_statement();
      if (letter == '}' && is_c_block_.size() > 1) is_c_block_.pop_back();
    }
  }
  void end_statement() {
    mark_linkage();
    digests_.push_back(crc64(statement_));
    statement_.clear();
  }

 private:
  // The C library reads its shared types inside whichever `extern "C"` block asks first. So such a
  // block's start is no part of the next statement, and it counts for each function in it instead.
  void open_block() {
    const bool is_c = statement_ == "extern\"C\"{";
    if (is_c) statement_.clear();
    mark_linkage();
    is_c_block_.push_back(is_c);
  }
  void mark_linkage() {
    if (is_c_block_.back() && contains(statement_, "(") &&
        !matches_any({"typedef*", "static*", "__extension__typedef*", "__extension__static*"},
                     statement_))
      statement_.insert(0, "extern\"C\"");
  }

  std::vector<std::uint64_t>& digests_;
  std::string statement_;
  std::vector<bool> is_c_block_ = {false};  // For each block that is open.
};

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

Preprocessed Preprocessed::read(std::string_view output, const std::string& source) {
  Preprocessed result;
  std::map<std::string_view, std::string_view> macros;
  std::vector<std::uint64_t> parts;
  StatementDigests statements(parts);
  std::vector<bool> is_own = {true};  // For each file that is open.
  while (!output.empty()) {
    const std::string_view line = take_until(output, '\n');
    if (line.starts_with("#define ")) {
      macros[line.substr(8, line.find_first_of(" (", 8) - 8)] = line;
    } else if (line.starts_with("#undef ")) {
      macros.erase(line.substr(7, line.find(' ', 7) - 7));
    } else if (const std::optional<LineMarker> marker = LineMarker::of(line)) {
      if (marker->enters) is_own.push_back(marker->file == source);
      if (marker->returns && is_own.size() > 1) is_own.pop_back();
    } else if (line.starts_with('#')) {
      parts.push_back(crc64(line));
    } else {
      ((is_own.back() ? result.own : result.headers) += line) += '\n';
      statements.read(line);
    }
  }
  statements.end_statement();
  for (const auto& macro : macros) parts.push_back(crc64(macro.second));
  std::sort(parts.begin(), parts.end());
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  result.digest =
      crc64({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof parts[0]});
  result.is_clang = macros.contains("__clang__");
  return result;
}

std::string includes_within(std::string_view output, const std::set<std::string>& files) {
  // A file that is being read, and what is chosen below it.
  struct Open {
    std::string_view file;
    std::string_view spelling;  // Empty if no other place could name it so.
    bool is_within = true;
    std::string chosen = {};
  };
  std::vector<Open> open = {{}};
  std::string_view spelling;
  while (!output.empty()) {
    const std::string_view line = take_until(output, '\n');
    if (line.starts_with("#include")) {
      const std::string_view rest = line.starts_with("#include ") ? line.substr(9) : "";
      spelling = rest.substr(0, rest.find_first_of("\">", 1) + 1);
      continue;
    }
    const std::optional<LineMarker> marker = LineMarker::of(line);
    if (marker && marker->enters) {
      const std::filesystem::path beside = std::filesystem::path(open.back().file).parent_path();
      const bool is_sibling = spelling.size() > 2 && spelling[0] == '"' && !beside.empty() &&
                              beside / spelling.substr(1, spelling.size() - 2) == marker->file;
      // A part of a library of the system, or a list that is meant to be read more than once.
      const bool is_part = open.back().spelling.starts_with('<') ||
                           (open.size() > 1 && open.back().spelling.empty()) ||
                           matches_any({"*.inc?", "*.def?"}, std::string(spelling));
      open.push_back({marker->file, is_sibling || is_part ? "" : spelling,
                      files.contains(std::string(marker->file))});
      spelling = "";
    } else if (marker && marker->returns && open.size() > 1) {
      const Open done = std::move(open.back());
      open.pop_back();
      open.back().is_within = open.back().is_within && done.is_within;
      open.back().chosen += done.is_within && !done.spelling.empty()
                                ? fmt::format("#include {}\n", done.spelling)
                                : done.chosen;
    } else if (marker && open.size() == 1) {
      open[0].file = marker->file;
    }
  }
  return open[0].chosen;
}

}  // namespace jaxstack
