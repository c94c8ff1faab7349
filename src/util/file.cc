#include "util/file.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/fs.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include "util/inherited.h"
#include "util/interrupt.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// `getpwnam` loads libraries, which a static program cannot, so the system's own program asks.
std::string ask_getent(std::string user) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const File reader(ends[0], "a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  Strings words = {"getent", "passwd", "--", std::move(user)};
  std::array<char*, 5> argv = {words[0].data(), words[1].data(), words[2].data(), words[3].data()};
  pid_t child = 0;
  const bool has_started =
      posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string answer;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = read(ends[0], piece.data(), piece.size())) > 0;)
    answer.append(piece.data(), static_cast<std::size_t>(count));
  if (has_started) waitpid(child, nullptr, 0);
  return answer;
}

// Lines are NAME:PASSWORD:NUMBER:GROUP:COMMENT:HOME:SHELL.
std::optional<fs::path> home_in(const std::string& entries, const std::string& user) {
  for (const std::string& line : split(entries, "\n")) {
    const Strings fields = split(replace_all(line, ":", ":\x01"), ":");
    if (fields.size() == 7 && (fields[0] == user || fields[2].substr(1) == user) &&
        fields[5].substr(1).starts_with('/'))
      return fields[5].substr(1);
  }
  return std::nullopt;
}

// The home folder of the user with this name or number, also where LDAP or NIS keeps the users.
std::optional<fs::path> home_of_user(const std::string& user) {
  if (auto local = home_in(read_file_if_present("/etc/passwd").value_or(""), user)) return local;
  return home_in(ask_getent(user), user);
}

// Stands for `~` where there is no home folder. Not even root can create it.
constexpr std::string_view kNoHome = "/dev/null/no-home-folder";

// Freeing a large file's blocks can take longer than copying it, and falls to whoever closes it
// last. An orphan that holds nothing else does that, once this process has let go.
void close_in_background(File file, int advice = POSIX_FADV_NORMAL) {
  constexpr std::uint64_t kSlowToFree = 32 << 20;
  if (file.descriptor() < 0 || file.size() <= kSlowToFree) return;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const File reader(ends[0], "a pipe");
  const File writer(ends[1], "a pipe");
  const File closed_first = std::move(file);
  const pid_t child = fork();
  if (child == 0) {
    if (fork() == 0 && dup2(ends[0], 0) == 0 && dup2(closed_first.descriptor(), 1) == 1 &&
        syscall(SYS_close_range, 2, ~0U, 0) == 0) {
      char byte = 0;
      // Woken by the pipe, it would work on the core that its parent still needs.
      if (read(0, &byte, 1) == 0) usleep(20'000);
      posix_fadvise(1, 0, 0, advice);
    }
    _exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
}

fs::path xdg_folder(const char* variable, const char* otherwise) {
  const std::string folder = Inherited::of_process().get(variable);
  // The XDG specification has a relative path ignored.
  const bool is_set = folder.starts_with('/') || folder.starts_with("~/");
  return resolve_path("/", is_set ? folder : otherwise) / "jaxstack";
}

}  // namespace

Error file_error(std::string_view action, const fs::path& path, int number) {
  std::string hint;
  if (path.string().starts_with(kNoHome)) {
    hint = "set HOME to a folder of your own";
  } else if (number == ENOSPC || number == EDQUOT) {
    hint = "free some space on that disk, then run the command again";
  } else if (number == EACCES || number == EPERM || number == EROFS) {
    hint = "check the owner and the permissions of that path";
  }
  return Error(fmt::format("cannot {} {}: {}", action, path.string(),
                           std::generic_category().message(number)),
               hint);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw file_error("read", path);
  return {descriptor, path};
}

File File::create(const fs::path& path, mode_t mode) {
  unlink(path.c_str());
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) throw file_error("write", path);
  return {descriptor, path};
}

struct stat File::info() const {
  struct stat result {};
  if (fstat(descriptor_, &result) != 0) throw file_error("examine", path_);
  return result;
}

void File::read_at(std::uint64_t offset, void* buffer, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(buffer) + done, size - done,
                                static_cast<off_t>(offset + done));
    if (count < 0) throw file_error("read", path_);
    if (count == 0) throw Error(path_.string() + " ends too early");
    done += static_cast<std::size_t>(count);
  }
}

void File::write_at(std::uint64_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                 static_cast<off_t>(offset + done));
    if (count < 0) throw file_error("write", path_);
    done += static_cast<std::size_t>(count);
  }
}

void File::copy_from(const File& source) const {
  if (ioctl(descriptor_, FICLONE, source.descriptor_) == 0) return;
  const auto total = static_cast<off_t>(source.size());
  // Allocating at once is faster, and finds a full disk before the copy starts.
  if (total > 0 && fallocate(descriptor_, 0, 0, total) != 0 && errno == ENOSPC) {
    throw file_error("write", path_);
  }
  constexpr std::size_t kStep = std::size_t{64} << 20;
  for (off_t offset = 0; offset < total;) {
    throw_if_interrupted();
    const ssize_t count = sendfile(descriptor_, source.descriptor_, &offset, kStep);
    if (count < 0) throw file_error("write", path_);
    if (count == 0) throw Error(source.path_.string() + " shrank while it was being copied");
  }
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const File file = File::open(path);
  std::string content;
  std::array<char, 65536> buffer;  // NOLINT(*-member-init): filled by read
  // Files under /proc and /sys do not know their size.
  while (const ssize_t count = read(file.descriptor(), buffer.data(), buffer.size())) {
    if (count < 0) throw file_error("read", path);
    content.append(buffer.data(), static_cast<std::size_t>(count));
    if (content.size() > limit) {
      throw usage_error(
          fmt::format("{} is larger than the limit of {} KiB", path.string(), limit >> 10),
          "check that this is the intended file");
    }
  }
  return content;
}

std::optional<std::string> read_file_if_present(const fs::path& path) {
  if (access(path.c_str(), F_OK) != 0) return std::nullopt;
  return read_file(path);
}

std::string read_text(const fs::path& path) {
  return plain_text(read_file_if_present(path).value_or(""));
}

Strings read_lines(const fs::path& path) { return split(read_text(path), "\r\n"); }

void write_file(const fs::path& path, std::string_view content, mode_t mode) {
  fs::create_directories(path.parent_path());
  // The name is fixed, so that the next write removes what a killed run left.
  const fs::path staged = path.parent_path() / ("." + path.filename().string() + ".tmp");
  try {
    File::create(staged, mode).write_at(0, content);
    if (rename(staged.c_str(), path.c_str()) != 0) throw file_error("replace", path);
  } catch (const Error&) {
    unlink(staged.c_str());
    throw;
  }
}

void update_file(const fs::path& path, std::string_view content) {
  if (read_file_if_present(path) != content) write_file(path, content);
}

void move_into_place(const fs::path& staged, const fs::path& target) {
  File old(open(target.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), target);
  // On ext4 a rename over a file first flushes the new one; an exchange does not wait for that.
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) {
    unlink(staged.c_str());
  } else if (rename(staged.c_str(), target.c_str()) != 0) {
    throw file_error("replace", target);
  }
  close_in_background(std::move(old));
}

void evict_large_file(const fs::path& path) {
  close_in_background({open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path},
                      POSIX_FADV_DONTNEED);
}

void remove_large_file(const fs::path& path) {
  File old(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
  fs::remove(path);
  close_in_background(std::move(old));
}

void move_folder(const fs::path& staged, const fs::path& target) {
  if (!fs::exists(target)) return fs::rename(staged, target);
  for (const fs::path& entry : list_directory(staged)) fs::rename(entry, target / entry.filename());
  fs::remove(staged);
}

std::string file_signature(const fs::path& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) return "";
  return fmt::format("{}:{}:{}.{}:{}", info.st_ino, info.st_size, info.st_mtim.tv_sec,
                     info.st_mtim.tv_nsec, change_time(info));
}

std::int64_t change_time(const struct stat& info) {
  return std::int64_t{info.st_ctim.tv_sec} * 1'000'000'000 + info.st_ctim.tv_nsec;
}

std::vector<fs::path> list_directory(const fs::path& directory) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(directory, ignored), {});
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<fs::path> glob_paths(const std::string& pattern) {
  glob_t matches{};
  glob(pattern.c_str(), 0, nullptr, &matches);
  std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  return paths;
}

std::optional<fs::path> home_folder() {
  if (std::string home = Inherited::of_process().get("HOME"); home.starts_with('/')) return home;
  return home_of_user(std::to_string(getuid()));
}

fs::path resolve_path(const fs::path& base, const std::string& path) {
  const std::string first = path.substr(0, path.find('/'));
  // As in a shell, `~name` stays as it is where there is no such user.
  const std::optional<fs::path> home = first == "~"             ? home_folder().value_or(kNoHome)
                                       : first.starts_with('~') ? home_of_user(first.substr(1))
                                                                : std::nullopt;
  const fs::path full = (home ? fs::path(home->string() + path.substr(first.size())) : base / path)
                            .lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

fs::path user_cache_folder() { return xdg_folder("XDG_CACHE_HOME", "~/.cache"); }

fs::path user_config_folder() { return xdg_folder("XDG_CONFIG_HOME", "~/.config"); }

std::string relative_inside(const fs::path& path, const fs::path& base) {
  return lies_in(path, base) ? path.lexically_relative(base).string() : path.string();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace jaxstack
