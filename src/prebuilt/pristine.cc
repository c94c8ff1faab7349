#include "prebuilt/pristine.h"

#include <set>

#include "install/environment.h"
#include "install/receipt.h"
#include "prebuilt/entries.h"
#include "util/hash.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

constexpr int kUnpackedVersion = 1;
constexpr const char* kUnpackedNote = "wheel.json";
constexpr const char* kUnpackedFiles = "files";

// These member names are the stored format: add to them, and never rename one.
struct UnpackedNote {
  std::string distribution;
  std::string distribution_version;
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> signatures;
  Strings libraries;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(UnpackedNote, distribution, distribution_version,
                                                files, signatures, libraries)

bool may_take_graft(const WheelRecipe& wheel, const fs::path& folder, const std::string& path) {
  if (!wheel.payload.empty())
    return matches_any(wheel.payload, path) && ElfFile::is_elf(folder / path);
  // auditwheel puts other projects' libraries there.
  if (matches_any({"*.libs/*"}, path) || !ElfFile::is_elf(folder / path)) return false;
  const ElfFile elf(folder / path);
  // A program may be of that type too.
  return elf.header().e_type == ET_DYN &&
         (could_be_library(path) || elf.find_segment(PT_INTERP) == nullptr);
}

UnpackedNote prove_unpacked(const PublishedEntry& entry, const fs::path& folder) {
  const auto found = InstalledDistribution::find(folder, entry.recipe->distribution);
  if (found.size() != 1 || found[0].record().empty()) {
    throw Error(
        fmt::format("the installer unpacked no {} for {}", entry.recipe->distribution, entry.text),
        "check that item of `prebuilt.wheels`, and that no installer setting redirects an install");
  }
  UnpackedNote note = {found[0].name(), found[0].version(), {}, {}, {}};
  for (const auto& [path, listed] : wheel_contents(found[0].record())) {
    if (*fs::path(path).begin() == kScriptsFolder) continue;
    note.signatures[path] = file_signature(folder / path);
    if (fs::is_regular_file(folder / path)) note.files[path] = sha256_of(File::open(folder / path));
    if (!note.files.contains(path) || (!listed.empty() && listed != note.files.at(path))) {
      throw Error(fmt::format("in {}, {} is not what the wheel's RECORD lists", entry.text, path),
                  "get the wheel again, and clear the installer's cache if it came from there");
    }
    if (may_take_graft(*entry.recipe, folder, path)) note.libraries.push_back(path);
  }
  return note;
}

// Nothing unless every file is as it was unpacked.
std::optional<UnpackedNote> read_unpacked(const Runner& runner, const fs::path& place) {
  std::optional<UnpackedNote> note =
      load_state_as<UnpackedNote>(place / kUnpackedNote, kUnpackedVersion);
  if (!note || note->files.empty()) return std::nullopt;
  bool is_renewed = false;
  for (const auto& [path, digest] : note->files) {
    const fs::path file = place / kUnpackedFiles / path;
    const std::string signature = file_signature(file);
    if (std::exchange(note->signatures[path], signature) == signature) continue;
    if (!fs::is_regular_file(file) || sha256_of(File::open(file)) != digest) return std::nullopt;
    is_renewed = true;
  }
  if (is_renewed) runner.write_file(place / kUnpackedNote, state_text(kUnpackedVersion, *note));
  return note;
}

std::optional<UnpackedNote> unpack_entry(const Runner& runner, const Workspace& workspace,
                                         const PublishedEntry& entry, const fs::path& place) {
  const fs::path staged = place.string() + ".new";
  runner.remove_all(staged);
  runner.create_folder(staged);
  runner.done("Unpacking " + relative_inside(entry.text, workspace.root));
  Environment(runner, workspace)
      .installer()
      .unpack(entry.text, is_wheel_path(entry.text), staged / kUnpackedFiles);
  return runner.obtain(std::optional<UnpackedNote>(), [&] {
    UnpackedNote note = prove_unpacked(entry, staged / kUnpackedFiles);
    save_state(staged / kUnpackedNote, kUnpackedVersion, note);
    fs::remove_all(place);
    fs::rename(staged, place);
    return note;
  });
}

}  // namespace

fs::path pristine_root(const Workspace& workspace) {
  return workspace.settings.venv / ".jaxstack-published" / folder_name_for(workspace);
}

std::optional<std::vector<PublishedWheel>> unpack_published(const Runner& runner,
                                                            const Workspace& workspace,
                                                            const Python& python) {
  const std::vector<PublishedEntry> entries = PublishedEntries::of(workspace).wheels;
  std::vector<PublishedWheel> wheels;
  std::set<fs::path> wanted;
  for (const PublishedEntry& entry : entries) {
    if (is_wheel_path(entry.text) && !fs::is_regular_file(entry.text)) {
      throw usage_error(
          fmt::format("{}: there is no wheel at {}",
                      workspace.settings.values.at("prebuilt.wheels").origin, entry.text),
          "correct `prebuilt.wheels`; a relative path starts at the folder of its file");
    }
    const Json key = {entry_signature(workspace, entry.text), python.version,
                      entry.recipe->payload};
    const fs::path& place =
        *wanted.insert(pristine_root(workspace) / sha256(to_line(key)).substr(0, 12)).first;
    std::optional<UnpackedNote> note = read_unpacked(runner, place);
    if (!note) note = unpack_entry(runner, workspace, entry, place);
    if (!note) continue;
    wheels.push_back({entry.recipe, note->distribution, note->distribution_version,
                      place / kUnpackedFiles, std::move(note->files), std::move(note->libraries),
                      false, entry.text});
  }
  if (wheels.size() < entries.size()) return std::nullopt;
  for (const fs::path& place : list_directory(pristine_root(workspace))) {
    if (!wanted.contains(place)) runner.remove_all(place);
  }
  return wheels;
}

}  // namespace jaxstack
