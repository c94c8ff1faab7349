#include "install/whole_wheel.h"

#include <set>
#include <vector>

#include "binary/search_path_edit.h"
#include "install/receipt.h"
#include "util/hash.h"
#include "util/timestamp.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

// An input may be a test's broken library, which is simply not the one.
bool is_made_from(const ElfFile& installed, const fs::path& built) {
  try {
    return same_apart_from_search_path(ElfFile(built), installed);
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    return false;
  }
}

// More than one only where Bazel links one file under several names.
std::vector<Library> find_inputs(const std::string& path, const std::string& sha256,
                                 const Artifacts& artifacts, const fs::path& site_packages) {
  if (!ElfFile::is_elf(site_packages / path)) return {};
  const ElfFile installed(site_packages / path);
  std::map<fs::path, std::vector<Library>> by_file;
  for (const auto& [input, file] : artifacts.files) {
    if (could_be_library(input) && (file.digest == sha256 || is_made_from(installed, file.path))) {
      by_file[fs::canonical(file.path)].push_back(
          {input, path, ElfFile(file.path).search_path(), installed.search_path()});
    }
  }
  // Libraries that are equal today may not be tomorrow, so the name must settle it.
  if (by_file.size() > 1) {
    std::erase_if(by_file, [&](const auto& entry) {
      return entry.first.filename() != fs::path(path).filename();
    });
  }
  return by_file.size() == 1 ? by_file.begin()->second : std::vector<Library>();
}

// Finds, for each installed file that the patterns name, the input that the packaging made it
// from. A file that is more than a copy with another search path is left out.
std::vector<Library> learn_payload(const Strings& patterns, const Artifacts& artifacts,
                                   const Receipt& receipt, const fs::path& site_packages) {
  std::vector<Library> payload;
  Strings unexplained;
  for (const auto& [path, file] : receipt.files) {
    if (!matches_any(patterns, path)) continue;
    const std::vector<Library> found = find_inputs(path, file.sha256, artifacts, site_packages);
    payload.insert(payload.end(), found.begin(), found.end());
    if (found.empty()) unexplained.push_back(path);
  }
  if (payload.empty() && unexplained.empty() && !patterns.empty()) {
    Console::warn(fmt::format("{} has no library where the recipe expects its payload, at {}",
                              receipt.distribution, join(patterns, ", ")),
                  "every change will install the whole wheel");
  }
  if (!unexplained.empty()) {
    Console::warn("the packaging does more than copy " + summarize(unexplained),
                  "changes there will install the whole wheel");
  }
  return payload;
}

void add_files_below(const fs::path& folder, const fs::path& site_packages, Strings& paths) {
  if (!fs::is_directory(fs::symlink_status(folder)))
    return paths.push_back(relative_inside(folder, site_packages));
  // An empty folder is removed like a file.
  if (fs::is_empty(folder)) paths.push_back(relative_inside(folder, site_packages));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory() || entry.is_symlink() || fs::is_empty(entry))
      paths.push_back(relative_inside(entry.path(), site_packages));
  }
}

// pip moves what it replaces to a name whose first letters are a tilde and other signs.
void add_pips_leftovers(const fs::path& site_packages, Strings& paths) {
  std::set<fs::path> folders;
  for (const fs::path path : paths) {
    for (fs::path folder = path.parent_path(); !folder.empty(); folder = folder.parent_path())
      folders.insert(folder);
  }
  for (const fs::path& folder : folders) {
    const std::string name = folder.filename();
    for (const fs::path& entry :
         glob_paths(escape_pattern(site_packages / folder.parent_path() / "") + "~*")) {
      const std::string moved = entry.filename();
      const std::size_t kept = std::min(moved.find_first_not_of("-~.=%0123456789"), moved.size());
      if (moved.size() == name.size() && name.ends_with(moved.substr(kept)))
        add_files_below(entry, site_packages, paths);
    }
  }
}

}  // namespace

Strings requirements_of(const WholeWheel& whole, const WheelRecipe& wheel, const Recipe& recipe) {
  const WheelInfo& info = whole.info;
  if (!matches_any({wheel.distribution}, info.distribution)) {
    throw usage_error(fmt::format("wheel `{}` turned out to be {}, not {}", wheel.name,
                                  info.distribution, wheel.distribution),
                      "correct its `distribution` in the recipe");
  }
  Strings requirements = info.requirements;
  for (const std::string& extra : whole.extras) {
    if (info.extras.contains(extra)) append(requirements, info.extras.at(extra));
  }
  std::erase_if(requirements, [&](const std::string& requirement) {
    return recipe.builds(requirement_name(requirement));
  });
  return requirements;
}

Strings installed_paths(const fs::path& site_packages, const std::string& distribution) {
  Strings paths;
  for (const InstalledDistribution& found :
       InstalledDistribution::find(site_packages, distribution)) {
    append(paths, keys_of(wheel_contents(found.record())));
    add_files_below(found.info_folder(), site_packages, paths);
  }
  return paths;
}

Strings installed_paths(const fs::path& site_packages, const InspectedWheel& present,
                        const std::string& distribution) {
  Strings paths = installed_paths(site_packages, distribution);
  append(paths, present.strays);
  if (present.receipt && present.receipt->distribution != distribution)
    append(paths, installed_paths(site_packages, present.receipt->distribution));
  return paths;
}

Strings paths_in_the_way(const InspectedWheel& present, const WholeWheel& whole,
                         const fs::path& site_packages) {
  const std::string& incoming = whole.info.distribution;
  const std::string& earlier = present.receipt ? present.receipt->distribution : incoming;
  const auto found = InstalledDistribution::find(site_packages, incoming);
  const bool is_sound = found.size() == 1 && !found[0].record().empty();
  if (is_sound && !present.installed.was_cut_short() && earlier == incoming) return {};
  Strings paths = installed_paths(site_packages, present, incoming);
  if (present.receipt) {
    append(paths, keys_of(present.receipt->files));
    append(paths, present.receipt->pending);
  }
  if (present.installed.was_cut_short()) add_pips_leftovers(site_packages, paths);
  return paths;
}

Receipt receipt_of_install(const WholeWheel& whole, const WheelRecipe& wheel,
                           const fs::path& site_packages) {
  const auto mismatch = [&](const std::string& path) {
    return Error(fmt::format("after installing {}, {} is not what the wheel's RECORD lists",
                             whole.file.filename().string(), (site_packages / path).string()),
                 "the packaging must write RECORD last, with SHA-256; and no installer setting may "
                 "redirect the install");
  };
  const auto found = InstalledDistribution::find(site_packages, whole.info.distribution);
  if (found.size() != 1) throw mismatch(whole.info.distribution);
  const std::map<std::string, std::string> contents = wheel_contents(found[0].record());
  for (const auto& [path, sha256] : wheel_contents(whole.info.record)) {
    const bool relocated = split(path, "/")[0].ends_with(".data");
    if (!relocated && (!contents.contains(path) || contents.at(path) != sha256))
      throw mismatch(path);
  }
  Receipt receipt;
  for (const auto& [path, sha256] : contents) {
    receipt.files[path] = {sha256, file_signature(site_packages / path)};
    if (sha256_of(File::open(site_packages / path)) != sha256) throw mismatch(path);
  }
  receipt.distribution = whole.info.distribution;
  receipt.distribution_version = whole.info.version;
  receipt.installed_at = timestamp();
  receipt.provenance = whole.artifacts.provenance;
  receipt.inputs = whole.artifacts.digests;
  receipt.packed_settled = whole.settled;
  if (whole.artifacts.knowledge == Knowledge::built)
    receipt.payload = learn_payload(wheel.payload, whole.artifacts, receipt, site_packages);
  return receipt;
}

}  // namespace jaxstack
