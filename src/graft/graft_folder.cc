#include "graft/graft_folder.h"

#include <fcntl.h>

#include <future>

namespace jaxstack {

GraftFolder::GraftFolder(fs::path library, fs::path folder)
    : library_(std::move(library)),
      folder_(std::move(folder)),
      signature_(file_signature(library_)) {}

FileLock GraftFolder::lock() const {
  fs::create_directories(folder_);
  return {folder_ / "lock", Console(Verbosity::quiet)};
}

// The number in the name is the format's version.
fs::path GraftFolder::index() const {
  return folder_ / ("symbols-2-" + sha256(signature_).substr(0, 16));
}

// A copy is not flushed to the disk, so it is trusted only until the machine starts again.
fs::path GraftFolder::spare() const {
  const std::string boot = read_file_if_present("/proc/sys/kernel/random/boot_id").value_or("");
  return folder_ / ("spare-" + sha256(boot + signature_).substr(0, 16));
}

void GraftFolder::remove_earlier(const std::string& prefix) const {
  for (const fs::path& earlier : glob_paths(escape_pattern(folder_ / prefix) + "*"))
    remove_large_file(earlier);
}

void GraftFolder::require_unchanged() const {
  if (file_signature(library_) != signature_)
    throw CannotGraft(refused::kLibraryRewritten, library_.filename().string());
}

// What is made of a library that changes meanwhile has a name that nobody asks for again.
fs::path GraftFolder::ensure_index() const {
  if (fs::exists(index())) return index();
  remove_earlier("symbols");
  BaseLibrary::write_index(library_, index());
  require_unchanged();
  return index();
}

fs::path GraftFolder::index_for_reading() const {
  if (fs::exists(index())) return index();
  const FileLock held = lock();
  return ensure_index();
}

void GraftFolder::ensure_spare() const {
  if (fs::exists(spare())) return;
  remove_earlier("spare");
  const File copy = File::create(folder_ / "spare.tmp", 0755);
  copy.copy_from(File::open(library_));
  require_unchanged();
  fs::rename(copy.path(), spare());
}

// A wheel may have the library under several names.
fs::path GraftFolder::new_name() const {
  fs::path name;
  for (int i = 0; name.empty() || fs::exists(name); ++i) name = folder_ / fmt::format("new-{}", i);
  return name;
}

// Hashing 300 MB would take longer than all else. The library's own bytes mostly change as they did
// last time, so the hash goes on from where it stood at their end.
std::string GraftFolder::hash(const File& library, std::span<const ByteEdit> edits) const {
  const std::uint64_t size = library.size();
  const auto tail = std::partition_point(edits.begin(), edits.end(),
                                         [&](const ByteEdit& edit) { return edit.offset < size; });
  Sha256 inside;
  inside.update(signature_);
  for (auto edit = edits.begin(); edit != tail; ++edit)
    inside.update(fmt::format(" {} {} {}", edit->offset, edit->bytes.size(), edit->bytes));
  const std::string key = inside.finish();
  const std::string kept = read_file_if_present(folder_ / "hash").value_or("");
  Sha256 hash;
  if (kept.starts_with(key) && kept.size() == key.size() + hash.state().size()) {
    hash = Sha256(kept.substr(key.size()));
  } else {
    hash_with_edits(library, {edits.begin(), tail}, 0, hash);
    write_file(folder_ / "hash", key + hash.state());
  }
  hash_with_edits(library, {tail, edits.end()}, size, hash);
  return hash.finish();
}

std::string GraftFolder::write(const std::vector<ByteEdit>& edits, const fs::path& result) const {
  const File library = File::open(library_);
  auto digest = std::async(std::launch::async, [&] { return hash(library, edits); });
  ensure_spare();
  fs::rename(spare(), result);
  write_edits(library, edits, open_to_edit(result));
  digest.wait();
  require_unchanged();
  return digest.get();
}

File open_to_edit(const fs::path& path) {
  File file(open(path.c_str(), O_RDWR | O_CLOEXEC), path);
  if (file.descriptor() < 0) throw file_error("write", path);
  return file;
}

}  // namespace jaxstack
