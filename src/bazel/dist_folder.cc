#include "bazel/dist_folder.h"

#include "util/hash.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

constexpr int kPackedVersion = 3;

// These member names are the stored format: add to them, and never rename one.
struct PackedNote {
  std::string file_name;
  std::string sha256;
  Configuration configuration;
  Inputs inputs;  // None if they prove nothing.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PackedNote, file_name, sha256, configuration,
                                                inputs)

using PackedNotes = std::vector<PackedNote>;

PackedNotes load_packed_notes(const fs::path& file) {
  const std::optional<Json> stored = load_state(file, kPackedVersion);
  if (!stored) return {};
  PackedNotes notes;
  try {
    // Before version 3, the file was one note.
    notes = (stored->at("version") < 3 ? Json::array({*stored}) : stored->at("files"))
                .get<PackedNotes>();
  } catch (const Json::exception&) {
    return {};
  }
  std::erase_if(notes, [](const PackedNote& note) {
    return !note.file_name.ends_with(".whl") || contains(note.file_name, "/");
  });
  return notes;
}

bool is_as_noted(const fs::path& folder, const PackedNote& note) {
  const fs::path file = folder / note.file_name;
  return fs::is_regular_file(file) && sha256_of(File::open(file)) == note.sha256;
}

}  // namespace

bool supersedes(const std::string& newer, const std::string& older) {
  if (newer == older) return true;
  try {
    const WheelName next = WheelName::parse(newer);
    const WheelName last = WheelName::parse(older);
    const Strings served = next.tags();
    return lower(next.distribution) == lower(last.distribution) &&
           std::ranges::all_of(last.tags(),
                               [&](const std::string& tag) { return contains(served, tag); });
  } catch (const Error&) {
    return false;  // Its name does not say what it serves.
  }
}

std::vector<DistFolder> DistFolder::all(const Workspace& workspace) {
  std::vector<DistFolder> folders = {{workspace, "release"}};
  for (const fs::path& notes : list_directory(workspace.state() / "packed")) {
    if (fs::is_directory(notes)) folders.emplace_back(workspace, notes.filename());
  }
  return folders;
}

std::vector<fs::path> DistFolder::files_of(const std::string& wheel) const {
  std::vector<fs::path> files;
  for (const PackedNote& note : load_packed_notes(note_of(wheel))) {
    const fs::path file = path() / note.file_name;
    if (std::ranges::count(files, file) == 0 && is_as_noted(path(), note)) files.push_back(file);
  }
  return files;
}

std::optional<fs::path> DistFolder::find(const std::string& wheel,
                                         const Artifacts* artifacts) const {
  for (const PackedNote& note : load_packed_notes(note_of(wheel))) {
    if (!note.inputs.empty() && note.inputs == artifacts->digests &&
        note.configuration == artifacts->provenance.configuration && is_as_noted(path(), note))
      return path() / note.file_name;
  }
  return std::nullopt;
}

fs::path DistFolder::add(const std::string& wheel, const PackedWheel& packed) const {
  make_ignored_folder(workspace_.dist());
  fs::create_directories(path());
  const fs::path staged = path() / ("." + wheel + ".tmp");
  const File copy = File::create(staged, 0644);
  try {
    copy.copy_from(File::open(packed.file));
  } catch (const Error&) {
    fs::remove(staged);
    throw;
  }
  PackedNotes notes = load_packed_notes(note_of(wheel));
  const Artifacts& artifacts = packed.artifacts;
  const PackedNote note = {packed.file.filename(), sha256_of(copy),
                           artifacts.provenance.configuration,
                           artifacts.provenance.settled ? artifacts.digests : Inputs()};
  fs::path target = path() / note.file_name;
  if (fs::is_regular_file(target)) {
    const File theirs = File::open(target);
    const std::string digest = sha256_of(theirs);
    const auto is_it = [&](const PackedNote& each) { return each.sha256 == digest; };
    if (!is_it(note) && std::ranges::none_of(notes, is_it)) {
      Console::warn(fmt::format(
          "{} was not made here; a copy is at {}", relative_inside(target, workspace_.root),
          relative_inside(workspace_.rescue(theirs, digest, note.file_name), workspace_.root)));
    }
  }
  // Old and new are both noted until the new one is in place, so a kill leaves neither unknown.
  notes.push_back(note);
  save_state(note_of(wheel), kPackedVersion, {{"files", notes}});
  move_into_place(staged, target);
  notes.pop_back();
  PackedNotes kept = {note};
  for (const PackedNote& old : notes) {
    if (!supersedes(note.file_name, old.file_name)) {
      if (fs::exists(path() / old.file_name)) kept.push_back(old);
    } else if (old.file_name != note.file_name && is_as_noted(path(), old)) {
      fs::remove(path() / old.file_name);
    }
  }
  save_state(note_of(wheel), kPackedVersion, {{"files", kept}});
  return target;
}

void DistFolder::remove(const std::string& wheel) const {
  for (const fs::path& file : files_of(wheel)) fs::remove(file);
  fs::remove(note_of(wheel));
}

}  // namespace jaxstack
