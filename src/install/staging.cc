#include "install/staging.h"

#include "binary/search_path_edit.h"
#include "util/hash.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

// Returns the SHA-256 of the copy.
std::string copy_library(const LibraryCopy& library, const File& copy) {
  const FileBytes source(library.file);
  const std::string signature = file_signature(library.file);
  const std::vector<ByteEdit> edits = plan_search_path(ElfFile(source), library.search_path);
  // Bazel's digest is the one that RECORD wants, unless another build has rewritten the file.
  const bool as_reported = change_time(source.file().info()) <= library.built_at + 1'000'000;
  const bool replaced =
      !as_reported && library.digest_is_sha256 && sha256_of(source.file()) != library.digest;
  std::string sha256 = library.digest;
  if (edits.empty() && library.digest_is_sha256) {
    copy.copy_from(source.file());
  } else {
    sha256 = copy_with_edits(source.file(), edits, copy);
  }
  if (replaced || file_signature(library.file) != signature) {
    throw Error(fmt::format("another build changed {}", library.file.string()),
                "run the command again when that build has ended");
  }
  return sha256;
}

StagedFile stage_file(const std::string& path, const NewContent& content, const fs::path& staged,
                      const ObjectStore& objects, const fs::path& site_packages) {
  if (const auto* saved = std::get_if<SavedFile>(&content)) {
    if (!objects.copy_out(*saved, File::create(staged, saved->mode))) throw DamagedObject(path);
    return {staged, saved->sha256};
  }
  if (const auto* published = std::get_if<PublishedFile>(&content)) {
    const File source = File::open(published->file);
    File::create(staged, source.info().st_mode & 0777).copy_from(source);
    return {staged, published->sha256};
  }
  const auto* ready = std::get_if<StagedFile>(&content);
  const File copy = ready != nullptr ? File::open(ready->file)
                                     : File::create(staged, is_installer_note(path) ? 0644 : 0755);
  if (struct stat installed{}; stat((site_packages / path).c_str(), &installed) == 0)
    fchmod(copy.descriptor(), installed.st_mode & 0777);
  if (ready != nullptr) return *ready;
  if (const auto* library = std::get_if<LibraryCopy>(&content))
    return {staged, copy_library(*library, copy)};
  copy.write_at(0, std::get<std::string>(content));
  return {staged, sha256(std::get<std::string>(content))};
}

}  // namespace

Staging::Staging(const fs::path& environment) : folder_(environment / ".jaxstack-staging") {
  fs::remove_all(folder_);
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

StagedFiles Staging::stage(const ChangeSet& change, const ObjectStore& objects,
                           const fs::path& site_packages) const {
  StagedFiles staged;
  if (change.files.empty()) return staged;
  const fs::path folder = folder_ / change.wheel;
  fs::create_directories(folder);
  for (const auto& [path, content] : change.files)
    staged.emplace(path, stage_file(path, content, folder / std::to_string(staged.size()), objects,
                                    site_packages));
  if (std::any_of(staged.begin(), staged.end(),
                  [](const auto& entry) { return is_record(entry.first); }))
    return staged;

  const InstalledDistribution distribution =
      InstalledDistribution::find(site_packages, change.receipt.distribution).at(0);
  Record record = distribution.record();
  for (RecordEntry& entry : record) {
    if (const auto file = staged.find(entry.path); file != staged.end())
      entry.set_content(file->second.sha256, fs::file_size(file->second.file));
  }
  staged[relative_inside(distribution.record_path(), site_packages)] =
      stage_file(relative_inside(distribution.record_path(), site_packages), format_record(record),
                 folder / "RECORD", objects, site_packages);
  return staged;
}

}  // namespace jaxstack
