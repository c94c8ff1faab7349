#include "bazel/bazel_release.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "tools/bazel.h"
#include "tools/bazelisk.h"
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

// As Bazel's releases name it; "" if they have none for it.
std::string bazel_processor() {
  utsname system{};
  const std::string machine = uname(&system) == 0 ? system.machine : "";
  return machine == "aarch64" ? "arm64" : machine == "x86_64" ? machine : "";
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
  const BazelWish wish = BazelWish::of(variables, bazel_workspace);
  const std::string& version = wish.version;
  const std::string processor = bazel_processor();
  if (version_numbers(version).size() != 3 || processor.empty() ||
      !matches_any({"*", "!*[!-0-9A-Za-z._]*", "!.*"}, wish.fork + version))
    return std::nullopt;
  const auto setting = [&](const char* name) {
    return bazelisk_setting(variables, bazel_workspace, name);
  };
  const std::string name = fmt::format("bazel-{}-linux-{}", version, processor);
  BazelRelease release;
  release.url_ = bazel_download_url(variables, bazel_workspace, wish, processor);
  release.program_ = user_cache_folder() / "bazel" / wish.fork / version / name;
  if (const BazeliskSetting sum = setting("BAZELISK_VERIFY_SHA256"); !sum.value.empty()) {
    release.listed_checksum_ = lower(sum.value);
    release.checksum_origin_ = "BAZELISK_VERIFY_SHA256";
    if (!is_sha256_text(release.listed_checksum_)) {
      throw usage_error(sum.origin + ": BAZELISK_VERIFY_SHA256 is no SHA-256",
                        "give the 64 hexadecimal digits that sha256sum prints");
    }
  } else if (wish.fork.empty()) {
    release.checksum_origin_ = "build/tools/utils.py";
    release.listed_checksum_ = listed_bazel_checksum(
        read_file_if_present(bazel_workspace / release.checksum_origin_).value_or(""), name);
  }
  release.curl_options_ = {"--netrc-optional"};
  if (const std::string file = variables.get("NETRC"); !file.empty() && fs::exists(file))
    append(release.curl_options_, {"--netrc-file", file});
  if (const std::string agent = setting("BAZELISK_USER_AGENT").value; !agent.empty())
    append(release.curl_options_, {"--user-agent", agent});
  return release;
}

Command BazelRelease::download(const std::string& url, const fs::path& file) const {
  Strings argv = {"curl",
                  "--fail",
                  "--silent",
                  "--show-error",
                  "--location",
                  "--globoff",
                  "--retry",
                  "2",
                  "--connect-timeout",
                  "20",
                  "--speed-time",
                  "60",
                  "--output",
                  file,
                  "--url",
                  url};
  append(argv, curl_options_);
  return {argv};
}

// "" if the server has no such file, which Bazelisk does not ask of a mirror.
std::string BazelRelease::published_checksum(const Runner& runner, const fs::path& staged) const {
  // A query would end up in the middle of that file's name.
  if (contains(url_, "?")) return "";
  constexpr int kHttpError = 22;
  constexpr int kNoLocalFile = 37;
  std::string said;
  const int status =
      runner.run(download(url_ + ".sha256", staged), [&](std::string_view line) { said = line; });
  // Amazon's S3 and its like say 403 of what is not there.
  if (status == kNoLocalFile || (status == kHttpError && matches_any({"*: 40[034]*"}, said)))
    return "";
  if (status != 0) throw Error(fmt::format("cannot download {}.sha256: {}", url_, said));
  std::string checksum = checksum_in_file(staged);
  if (checksum.empty()) throw Error(url_ + ".sha256 holds no SHA-256");
  return checksum;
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
    if (expected.empty()) expected = published_checksum(runner, staged);
    fs::remove(staged);
    runner.run_or_throw(download(url_, staged), "cannot download " + url_);
    const std::string found = sha256_of(File::open(staged));
    if (expected.empty()) {
      // A page that asks for a login must not be kept as Bazel.
      std::string magic(std::min<std::uintmax_t>(fs::file_size(staged), 4), '\0');
      File::open(staged).read_at(0, magic.data(), magic.size());
      if (magic != "\177ELF" && !magic.starts_with("#!")) throw Error(url_ + " is no program");
      Console::warn(fmt::format("nothing gives the checksum of {}, so it is used unchecked", url_),
                    "to hold every download to this one, set BAZELISK_VERIFY_SHA256=" + found);
      expected = found;
    } else if (found != expected) {
      throw Error(fmt::format("{} has the SHA-256 {}, but {} gives {}", url_, found,
                              listed_checksum_.empty() ? "its .sha256 file" : checksum_origin_,
                              expected));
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
  Strings words = {"curl", "--fail", "--location", "--create-dirs"};
  append(words, curl_options_);
  append(words, {"--output", program_, url_});
  if (listed_checksum_.empty()) append(words, {"--output", checksum_file(), url_ + ".sha256"});
  return shell_join(words);
}

}  // namespace jaxstack
