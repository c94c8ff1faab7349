#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "util/error.h"

namespace jaxstack {

namespace fs = std::filesystem;

// "cannot <action> <path>: <errno's text>", with a hint for the causes that have a cure.
Error file_error(std::string_view action, const fs::path& path, int number = errno);

// An open file descriptor. Every failure is an Error that names the file.
class File {
 public:
  File(int descriptor, fs::path path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  File& operator=(File&&) = delete;
  ~File();

  // For reading.
  static File open(const fs::path& path);
  // A new inode, so that no other link to an older file of that name is written through.
  static File create(const fs::path& path, mode_t mode);

  int descriptor() const { return descriptor_; }
  const fs::path& path() const { return path_; }
  struct stat info() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(info().st_size); }

  // Reads exactly `size` bytes.
  void read_at(std::uint64_t offset, void* buffer, std::size_t size) const;
  // Writes all of the bytes.
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  // Shares the source's blocks where the file system can, and copies in the kernel elsewhere.
  void copy_from(const File& source) const;

 private:
  int descriptor_;
  fs::path path_;
};

// For going through a file. On AMD's processors the kernel copies several times as fast to an
// aligned address.
struct alignas(4096) ReadBuffer {
  std::array<char, 256 << 10> bytes;
};

// Limit for the text files that are read whole.
inline constexpr std::size_t kMaxTextFileBytes = std::size_t{256} << 20;

// The whole content, or an Error if there is more than `limit`.
std::string read_file(const fs::path& path, std::size_t limit = kMaxTextFileBytes);
std::optional<std::string> read_file_if_present(const fs::path& path);
// For a file that a person or another program writes: its `plain_text`; "" if there is no such
// file.
std::string read_text(const fs::path& path);
// The lines of that which are not empty.
std::vector<std::string> read_lines(const fs::path& path);

// For jaxstack's own files: replaces whatever has that name, atomically. Creates missing folders.
void write_file(const fs::path& path, std::string_view content, mode_t mode = 0644);
// The same, but leaves a file that already has this content untouched.
void update_file(const fs::path& path, std::string_view content);

// Atomically gives `staged` the name `target`.
void move_into_place(const fs::path& staged, const fs::path& target);

// Removes a file without waiting for its blocks to be freed.
void remove_large_file(const fs::path& path);
// Takes a file out of the page cache, without waiting either.
void evict_large_file(const fs::path& path);

// Gives a folder its name. An empty folder of that name may be the shell's own, so it is filled.
void move_folder(const fs::path& staged, const fs::path& target);

// A text that changes whenever the file does; "" if there is no such file.
std::string file_signature(const fs::path& path);
// When the file's inode last changed, in nanoseconds since the epoch.
std::int64_t change_time(const struct stat& info);

// A folder's entries in order; none if it cannot be listed.
std::vector<fs::path> list_directory(const fs::path& directory);

// The paths that match a shell pattern, in order.
std::vector<fs::path> glob_paths(const std::string& pattern);

// HOME, else this user's folder in the system's list. Without either, nothing can exist below `~`.
std::optional<fs::path> home_folder();
// Absolute and normal, with `~` and `~name` expanded and no trailing slash. Symbolic links are
// kept.
fs::path resolve_path(const fs::path& base, const std::string& path);
// jaxstack's folder in the user's cache, or in the user's settings. It may not exist yet.
fs::path user_cache_folder();
fs::path user_config_folder();
// The path below `base` if it is there, else the path itself.
std::string relative_inside(const fs::path& path, const fs::path& base);

// Whether the path is the folder, or below it, by their names alone.
bool lies_in(const fs::path& path, const fs::path& folder);

}  // namespace jaxstack
