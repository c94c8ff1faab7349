#include "install/saved_builds.h"

#include <set>

#include "install/inspection.h"
#include "util/hash.h"
#include "util/hints.h"
#include "util/timestamp.h"
#include "util/toml_file.h"
#include "wheel/installed.h"

namespace jaxstack {

// These member names are the stored format: add to them, and never rename one.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SavedFile, sha256, size, mode)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SavedWheel, receipt, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SavedBuild, saved_at, python, wheels)

namespace {

constexpr int kSavedVersion = 3;
constexpr std::size_t kMostUnnamed = 10;

std::string unnamed_name(std::size_t age) {
  return age == 0 ? "previous" : fmt::format("previous-{}", age + 1);
}

bool is_build_name(const std::string& name) {
  return name.size() <= 100 && !name.starts_with('.') && is_plain_name(replace_all(name, ".", "_"));
}

// Empty if the file is damaged, or would lead out of the store or the environment.
std::optional<SavedBuild> read_saved(const fs::path& entry) {
  std::optional<SavedBuild> build = load_state_as<SavedBuild>(entry, kSavedVersion);
  if (!build || build->wheels.empty()) return std::nullopt;
  for (const auto& [name, wheel] : build->wheels) {
    for (const auto& [path, file] : wheel.files) {
      if (!is_plain_name(name) || !is_plain_name(file.sha256) || path.starts_with('/') ||
          contains(split(path, "/"), ".."))
        return std::nullopt;
    }
  }
  return build;
}

}  // namespace

std::uint64_t SavedBuild::size() const {
  std::uint64_t total = 0;
  for (const auto& wheel : wheels) {
    for (const auto& entry : wheel.second.files) total += entry.second.size;
  }
  return total;
}

Strings SavedBuild::describe_hot() const {
  Strings lines;
  for (const auto& wheel : wheels) {
    const Receipt& receipt = wheel.second.receipt;
    if (receipt.provenance.is_published()) lines.push_back(receipt.describe_published());
    for (const std::string& path : keys_of(receipt.provenance.hot))
      lines.push_back("hot: " + receipt.provenance.describe_hot(path));
  }
  return lines;
}

std::string SavedBuild::digest() const {
  Sha256 hash;
  for (const auto& wheel : wheels) {
    for (const auto& [path, file] : wheel.second.files)
      hash.update(fmt::format("{} {}\n", path, file.sha256));
  }
  return hash.finish().substr(0, 16);
}

std::vector<fs::path> BuildStore::unnamed() const {
  std::vector<fs::path> entries = glob_paths(escape_pattern(folder_) + "/unnamed/*.json");
  std::reverse(entries.begin(), entries.end());
  return entries;
}

Strings BuildStore::names() const {
  Strings all;
  for (const fs::path& entry : glob_paths(escape_pattern(folder_) + "/named/*.json"))
    all.push_back(entry.stem());
  for (std::size_t age = 0, count = unnamed().size(); age < count; ++age)
    all.push_back(unnamed_name(age));
  return all;
}

fs::path BuildStore::entry_of(const std::string& name) const {
  const std::vector<fs::path> entries = unnamed();
  for (std::size_t age = 0; age < entries.size(); ++age) {
    if (name == unnamed_name(age)) return entries[age];
  }
  const Strings known = names();
  if (contains(known, name)) return folder_ / "named" / (name + ".json");
  throw usage_error(
      fmt::format("there is no saved build `{}`", name),
      known.empty() ? "make one with `jaxstack save NAME`"
                    : fmt::format("{}`jaxstack save --list` shows all", did_you_mean(name, known)));
}

SavedBuild BuildStore::load(const std::string& name) const {
  std::optional<SavedBuild> build = read_saved(entry_of(name));
  if (!build) throw damaged({name, "", "", {}}, "its list of files");
  build->name = name;
  return *build;
}

Error BuildStore::damaged(const SavedBuild& build, const std::string& path) const {
  return Error(
      fmt::format("the saved build `{}` is damaged, so it was not used: {} is not as it was saved",
                  build.name, path),
      fmt::format("build and save it again, or remove it with `jaxstack save --delete {}`",
                  build.name));
}

SavedWheel BuildStore::store_wheel(const Python& python, Receipt& receipt, bool is_named) const {
  objects().note_checksums(python.site_packages, receipt);
  SavedWheel saved;
  Strings paths = keys_of(receipt.files);
  for (const fs::path& note :
       list_directory(InstalledDistribution::find(python.site_packages, receipt.distribution)
                          .at(0)
                          .info_folder())) {
    if (fs::is_regular_file(note)) paths.push_back(relative_inside(note, python.site_packages));
  }
  for (const std::string& path : paths) {
    if (saved.files.contains(path)) continue;
    const File source = File::open(python.site_packages / path);
    const auto known = receipt.files.find(path);
    const SavedFile& file = saved.files[path] = {
        known == receipt.files.end() ? sha256_of(source) : known->second.sha256, source.size(),
        source.info().st_mode & 0777};
    if (is_named) {
      objects().add_copy(source.path(), file);
    } else {
      objects().add_link(source.path(), file);
    }
    // A new link changes the file's signature, which would have it hashed again.
    if (known != receipt.files.end()) known->second.signature = file_signature(source.path());
  }
  saved.receipt = receipt;
  saved.receipt.pending.clear();
  saved.receipt.incoming.clear();
  return saved;
}

SavedBuild BuildStore::save(const Runner& runner, const Python& python, const std::string& name,
                            bool replace) const {
  if (!is_build_name(name) || matches_any({"previous", "previous-[0-9]*"}, name)) {
    throw usage_error(fmt::format("a build cannot be saved as `{}`", name),
                      "use letters, digits, `.`, `-` and `_`, and not `previous`");
  }
  SavedBuild build = {name, timestamp(), python.version, {}};
  const Receipts receipts(workspace_);
  for (const WheelRecipe& wheel : workspace_.recipe.wheels) {
    const InspectedWheel found =
        inspect(receipts, wheel, receipts.load(wheel.name), python.site_packages);
    if (!found.receipt) continue;
    if (found.installed.condition != Condition::intact) {
      throw Error(
          fmt::format("{} is not what was built here: {}", wheel.name, found.installed.describe()),
          "run `jaxstack refresh` first");
    }
    build.wheels[wheel.name].receipt = *found.receipt;
  }
  if (build.wheels.empty())
    throw Error("nothing has been built here yet", "run `jaxstack refresh` first");
  if (runner.skips(fmt::format("save {} as {}", join(keys_of(build.wheels), ", "), name)))
    return build;
  for (auto& entry : build.wheels) entry.second = store_wheel(python, entry.second.receipt, true);
  const fs::path entry = folder_ / "named" / (name + ".json");
  const std::optional<SavedBuild> earlier = read_saved(entry);
  const bool is_taken = earlier && earlier->digest() != build.digest() && !replace;
  if (!is_taken) save_state(entry, kSavedVersion, build);
  prune();
  if (is_taken)
    throw usage_error(fmt::format("another build is saved as `{}`", name),
                      "choose another name, or pass --force");
  return build;
}

void BuildStore::keep_previous(const Python& python, std::vector<InspectedWheel>& wheels) const {
  SavedBuild build = {"", timestamp(), python.version, {}};
  // The inspection may be from before a long packing.
  const auto is_untouched = [&](const auto& file) {
    return file_signature(python.site_packages / file.first) == file.second.signature;
  };
  for (InspectedWheel& wheel : wheels) {
    if (wheel.receipt && wheel.installed.condition == Condition::intact &&
        std::all_of(wheel.receipt->files.begin(), wheel.receipt->files.end(), is_untouched))
      build.wheels[wheel.recipe->name] = store_wheel(python, *wheel.receipt, false);
  }
  if (build.wheels.empty()) return;
  const std::vector<fs::path> entries = unnamed();
  const std::vector<int> last = version_numbers(entries.empty() ? "" : entries[0].stem().string());
  save_state(folder_ / "unnamed" / fmt::format("{:09}.json", last.empty() ? 1 : last[0] + 1),
             kSavedVersion, build);
}

void BuildStore::remove(const Runner& runner, const std::string& name) const {
  const fs::path entry = entry_of(name);
  if (runner.skips("delete the saved build " + name)) return;
  fs::remove(entry);
  prune();
}

// The next refresh copies into the memory that this frees. In a virtual machine, memory that has to
// come from the host makes that copy four times as slow.
void BuildStore::evict(const SavedBuild& build, const std::set<std::string>& wanted) const {
  for (const auto& wheel : build.wheels) {
    for (const auto& entry : wheel.second.files) {
      if (!wanted.contains(entry.second.sha256)) evict_large_file(objects().path(entry.second));
    }
  }
}

FileLock BuildStore::hold() const {
  fs::create_directories(folder_);
  return {folder_ / "lock", Console(Verbosity::quiet)};
}

void BuildStore::prune() const {
  const FileLock lock = hold();
  std::set<std::string> kept;
  // Returns the bytes that it adds.
  const auto keep = [&](const SavedBuild& build, std::set<std::string>& names) {
    std::uint64_t added = 0;
    names.insert(build.digest());
    for (const auto& wheel : build.wheels) {
      for (const auto& entry : wheel.second.files)
        added += names.insert(entry.second.sha256).second ? entry.second.size : 0;
    }
    return added;
  };
  for (const fs::path& entry : glob_paths(escape_pattern(folder_) + "/named/*.json")) {
    if (const std::optional<SavedBuild> build = read_saved(entry)) keep(*build, kept);
  }
  std::uint64_t used = 0;
  std::size_t count = 0;
  for (const fs::path& entry : unnamed()) {
    const std::optional<SavedBuild> build = read_saved(entry);
    std::set<std::string> with_it = kept;
    if (build) used += keep(*build, with_it);
    // `previous` stays whatever its size.
    if (build && (++count == 1 ||
                  (count <= kMostUnnamed &&
                   used >> 20 < static_cast<std::uint64_t>(workspace_.settings.saved_megabytes)))) {
      if (count == 2) evict(*build, kept);
      kept = std::move(with_it);
    } else {
      fs::remove(entry);
    }
  }
  for (const fs::path& view : list_directory(folder_ / "views")) {
    if (!kept.contains(view.filename()) && !is_in_use(view)) fs::remove_all(view);
  }
  objects().keep_only(kept);
}

}  // namespace jaxstack
