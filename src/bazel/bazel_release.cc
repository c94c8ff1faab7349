#include "bazel/bazel_release.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "tools/bazel.h"
#include "util/hash.h"
#include "util/lock.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

bool is_sha256_text(const std::string& word) {
  return word.size() == 64 && word.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Of a file in the form that sha256sum writes; "" for any other.
std::string checksum_in_file(const fs::path& file) {
  const Strings words = split(lower(read_text(file)), " \t\r\n");
  return !words.empty() && is_sha256_text(words[0]) ? words[0] : "";
}

// Where Bazelisk would look, in its order.
std::string bazel_base_url(const Inherited& variables, const fs::path& bazel_workspace) {
  const std::string name = "BAZELISK_BASE_URL";
  std::string url = variables.get(name);
  for (const char* file : {".bazeliskrc", "~/.bazeliskrc"}) {
    if (!url.empty()) break;
    for (const std::string& line : read_lines(resolve_path(bazel_workspace, file))) {
      const std::size_t sign = line.find('=');
      if (sign != std::string::npos && trim(line.substr(0, sign)) == name)
        url = trim(line.substr(sign + 1));
    }
  }
  if (url.empty()) return "https://github.com/bazelbuild/bazel/releases/download";
  return url.substr(0, url.find_last_not_of('/') + 1);
}

// As Bazel's releases name it; "" if they have none for it.
std::string bazel_processor() {
  utsname system{};
  const std::string machine = uname(&system) == 0 ? system.machine : "";
  return machine == "aarch64" ? "arm64" : machine == "x86_64" ? machine : "";
}

void download_with_curl(const Runner& runner, const std::string& url, const fs::path& file) {
  runner.run_or_throw(
      {{"curl", "--fail", "--silent", "--show-error", "--location", "--globoff", "--retry", "2",
        "--connect-timeout", "20", "--speed-time", "60", "--output", file, "--url", url}},
      "cannot download " + url);
}

}  // namespace

std::string listed_bazel_checksum(const std::string& script, const std::string& file_name) {
  Strings words;
  for (const std::string& line : split(script, "\r\n"))
    append(words, split(lower(line.substr(0, line.find('#'))), " \t\"'(),=:"));
  const auto name = std::find(words.begin(), words.end(), lower(file_name));
  // Only the field that follows the name is surely that file's.
  return words.end() - name > 2 && name[1] == "sha256" && is_sha256_text(name[2]) ? name[2] : "";
}

std::optional<BazelRelease> BazelRelease::wanted_by(const Inherited& variables,
                                                    const fs::path& bazel_workspace) {
  const std::string version = wanted_bazel_version(bazel_workspace);
  const std::string processor = bazel_processor();
  if (version_numbers(version).size() != 3 || processor.empty() ||
      version.find_first_not_of("0123456789.-rcpe") != std::string::npos)
    return std::nullopt;
  const std::string name = fmt::format("bazel-{}-linux-{}", version, processor);
  BazelRelease release;
  release.url_ = fmt::format("{}/{}/{}", bazel_base_url(variables, bazel_workspace), version, name);
  release.program_ = user_cache_folder() / "bazel" / version / name;
  release.listed_checksum_ = listed_bazel_checksum(
      read_file_if_present(bazel_workspace / "build/tools/utils.py").value_or(""), name);
  return release;
}

std::string BazelRelease::expected_checksum() const {
  return listed_checksum_.empty() ? checksum_in_file(checksum_file()) : listed_checksum_;
}

bool BazelRelease::is_present(const AnswerCache& cache) const {
  if (access(program_.c_str(), X_OK) != 0) return false;
  return cache.get("checksum-of-" + program_.filename().string(),
                   {program_, file_signature(program_)},
                   [&] { return sha256_of(File::open(program_)); }) == expected_checksum();
}

void BazelRelease::install(const Runner& runner) const {
  if (runner.skips(
          fmt::format("download {} to {}, and check its SHA-256", url_, program_.string())))
    return;
  fs::create_directories(program_.parent_path());
  const FileLock lock(program_.parent_path() / "lock", runner.console());
  constexpr auto kExecutable = static_cast<fs::perms>(0755);
  // Another run may have got it meanwhile, or the user by hand.
  if (fs::is_regular_file(program_) && sha256_of(File::open(program_)) == expected_checksum()) {
    if (access(program_.c_str(), X_OK) != 0) fs::permissions(program_, kExecutable);
    write_file(checksum_file(),
               fmt::format("{}  {}\n", expected_checksum(), program_.filename().string()));
    return;
  }
  runner.console().note("Downloading " + url_);
  // One name serves under the lock, so that killed runs leave no heap of files.
  const fs::path staged = program_.string() + ".part";
  std::string expected = listed_checksum_;
  try {
    if (expected.empty()) {
      download_with_curl(runner, url_ + ".sha256", staged);
      expected = checksum_in_file(staged);
      if (expected.empty()) throw Error(url_ + ".sha256 holds no SHA-256");
    }
    fs::remove(staged);
    download_with_curl(runner, url_, staged);
    if (const std::string found = sha256_of(File::open(staged)); found != expected) {
      throw Error(fmt::format(
          "{} has the SHA-256 {}, but {} gives {}", url_, found,
          listed_checksum_.empty() ? "its .sha256 file" : "build/tools/utils.py", expected));
    }
  } catch (...) {
    std::error_code ignored;
    fs::remove(staged, ignored);
    throw;
  }
  write_file(checksum_file(), fmt::format("{}  {}\n", expected, program_.filename().string()));
  fs::permissions(staged, kExecutable);
  move_into_place(staged, program_);
}

std::string BazelRelease::download_line() const {
  Strings words = {"curl", "--fail", "--location", "--create-dirs", "--output", program_, url_};
  if (listed_checksum_.empty()) append(words, {"--output", checksum_file(), url_ + ".sha256"});
  return shell_join(words);
}

}  // namespace jaxstack
