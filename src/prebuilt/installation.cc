#include "prebuilt/installation.h"

#include "hot/way.h"
#include "install/whole_wheel.h"
#include "prebuilt/pristine.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

fs::path pristine_info_folder(const PublishedWheel& wheel) {
  return InstalledDistribution::find(wheel.folder, wheel.distribution).at(0).info_folder();
}

// RECORD and the installer's other notes, for a change that writes every file.
void add_installer_notes(const PublishedWheel& wheel, ChangeSet& change) {
  Record record;
  for (const auto& [path, content] : change.files) {
    const auto* staged = std::get_if<StagedFile>(&content);
    record.emplace_back(RecordEntry{path, "", ""})
        .set_content(change.receipt.files.at(path).sha256,
                     fs::file_size(staged != nullptr ? staged->file : wheel.folder / path));
  }
  for (const fs::path& script : list_directory(wheel.folder / kScriptsFolder))
    record.push_back({"../../../bin" / script.filename(), "", ""});
  const fs::path info = pristine_info_folder(wheel);
  for (const char* name : {"INSTALLER", "direct_url.json", "RECORD"}) {
    const std::optional<std::string> text = read_file_if_present(info / name);
    const std::string path = info.filename() / name;
    if (!text && !is_record(path)) continue;
    record.push_back({path, "", ""});
    change.files[path] = is_record(path) ? format_record(record) : text.value_or("");
  }
}

// Why every file of the published wheel must be written; its cause is `none` if some will do.
Reason reason_to_install(const PublishedWheel& wheel, const InspectedWheel& present,
                         Extent extent) {
  if (extent == Extent::whole) return {Reason::Cause::asked_for};
  const Condition condition = present.installed.condition;
  if (!present.receipt ||
      (condition != Condition::intact && condition != Condition::files_modified))
    return {Reason::Cause::not_intact, present.installed};
  // The names of the metadata hold the distribution and its version.
  if (!present.receipt->provenance.is_published() ||
      keys_of(present.receipt->files) != keys_of(wheel.files))
    return {.cause = Reason::Cause::settings_changed, .settings = {"prebuilt.wheels"}};
  return {};
}

}  // namespace

std::map<std::string, std::string> files_that_may_stay(const PublishedWheel& wheel,
                                                       const InspectedWheel& present,
                                                       Extent extent) {
  if (!present.receipt || reason_to_install(wheel, present, extent).cause != Reason::Cause::none)
    return {};
  std::map<std::string, std::string> files = present.receipt->contents();
  for (const std::string& modified : present.installed.details) files.erase(modified);
  return files;
}

ChangeSet decide(const PublishedWheel& wheel, const std::map<std::string, FinishedLibrary>& grafted,
                 const Provenance& provenance, const InspectedWheel& present,
                 const fs::path& site_packages, Extent extent) {
  ChangeSet change = {wheel.recipe->name, ChangeSet::Kind::replace_files,
                      reason_to_install(wheel, present, extent)};
  Receipt& receipt = change.receipt;
  receipt.distribution = wheel.distribution;
  receipt.distribution_version = wheel.version;
  if (present.receipt) receipt.installed_at = present.receipt->installed_at;
  receipt.provenance = provenance;
  const std::map<std::string, std::string> staying = files_that_may_stay(wheel, present, extent);
  for (const auto& [path, published] : wheel.files) {
    const auto graft = grafted.find(path);
    const std::string& digest = graft == grafted.end() ? published : graft->second.sha256;
    receipt.files[path].sha256 = digest;
    if (graft != grafted.end()) receipt.provenance.hot[path] = graft->second.note;
    if (staying.contains(path) && staying.at(path) == digest) continue;
    if (digest == published) {
      change.files[path] = PublishedFile{wheel.folder / path, digest};
    } else if (graft->second.file.empty()) {
      throw SavedMeanwhile();
    } else {
      change.files[path] = StagedFile{graft->second.file, digest};
    }
  }
  if (change.files.empty()) change.kind = ChangeSet::Kind::keep;
  if (change.reason.cause == Reason::Cause::none) return change;

  add_installer_notes(wheel, change);
  change.removed = installed_paths(site_packages, present, wheel.distribution);
  if (present.receipt) append(change.removed, present.receipt->pending);
  std::erase_if(change.removed,
                [&](const std::string& path) { return change.files.contains(path); });
  return change;
}

bool has_metadata_of(const PublishedWheel& wheel, const fs::path& site_packages) {
  const auto found = InstalledDistribution::find(site_packages, wheel.distribution);
  return found.size() == 1 && fs::exists(found[0].record_path()) &&
         read_file_if_present(found[0].info_folder() / "METADATA") ==
             read_file_if_present(pristine_info_folder(wheel) / "METADATA");
}

void install_scripts(const PublishedWheel& wheel, const fs::path& interpreter) {
  for (const fs::path& script : list_directory(wheel.folder / kScriptsFolder)) {
    if (fs::is_regular_file(script))
      write_file(interpreter.parent_path() / script.filename(), read_file(script), 0755);
  }
}

}  // namespace jaxstack
