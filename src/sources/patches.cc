#include "sources/patches.h"

#include <array>

#include "sources/checkout_files.h"
#include "tools/git.h"

namespace jaxstack {

std::string_view name_of(PatchState state) {
  constexpr std::array<std::string_view, 5> kNames = {"applied", "in-history", "missing",
                                                      "conflicting", "skipped"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::vector<ListedPatch> read_listed_patches(const Workspace& workspace, const SourceRecipe& source,
                                             Pin pin, const FileReader& read) {
  std::vector<ListedPatch> patches;
  // The list stands in for the patches that it hides.
  if (!pin.unreadable_patches.empty()) pin.patches = {pin.patch_list};
  for (const fs::path& file : pin.patches) {
    ListedPatch& listed = patches.emplace_back(ListedPatch{file.filename(), {}, file});
    if (matches_any(workspace.settings.sources.at(source.name).skip_patches, listed.name)) {
      listed.state = PatchState::skipped;
      continue;
    }
    try {
      if (!pin.unreadable_patches.empty()) throw Error(pin.unreadable_patches);
      listed.patch = Patch::parse(read ? read(file).value_or("") : read_file(file, kMaxPatchBytes),
                                  file, pin.patch_strip);
    } catch (const Error& error) {
      // Bazel would not read it under an override, so it must not stop a build.
      listed.state = PatchState::conflicting;
      listed.conflict = error.what();
    }
  }
  return patches;
}

PatchSeries::PatchSeries(const Runner& runner, const Workspace& workspace,
                         const SourceRecipe& source, fs::path checkout)
    : runner_(&runner), source_(&source), checkout_(std::move(checkout)) {
  const Pin pin = live_pin(workspace, source).value_or(Pin());
  fuzz_ = pin.fuzz();
  lacks_commands_ =
      pin.has_patch_commands &&
      !matches_any(workspace.settings.sources.at(source.name).skip_patches, "patch_cmds");
  patches_ = read_listed_patches(workspace, source, pin);
  files_ = read_patched_files(checkout_, paths());
  std::optional<FileTree> committed;
  if (!paths().empty() && Git(runner, checkout_).tracks_folder()) committed = files_at("HEAD");
  survey_ = PatchSurvey(std::move(patches_), files_, std::move(committed), fuzz_);
  patches_ = survey_.entries();
  // Half way through a journal, the files fit no state.
  if (!has_unfinished_patching(checkout_)) return;
  for (ListedPatch& listed : patches_) {
    if (listed.state != PatchState::conflicting || listed.patch.files.empty()) continue;
    listed.state = PatchState::missing;
    listed.conflict.clear();
  }
}

std::vector<PatchSeries> PatchSeries::of(const Runner& runner, const Workspace& workspace,
                                         const Strings& names) {
  std::vector<PatchSeries> all;
  for (const std::string& name : names) workspace.recipe.source(name);
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!names.empty() && !contains(names, source.name)) continue;
    const fs::path& path = workspace.settings.sources.at(source.name).path;
    const auto has_pin = [&] { return !source.pin_files.empty() || live_pin(workspace, source); };
    if (fs::is_directory(path) && has_pin()) {
      all.emplace_back(runner, workspace, source, path);
    } else if (!names.empty()) {
      throw usage_error(
          fmt::format("source `{}` has no {}", source.name, has_pin() ? "checkout" : "pin"),
          "Bazel itself patches a pinned source; `jaxstack develop` sets up checkouts");
    }
  }
  return all;
}

Strings PatchSeries::paths() const {
  Strings all;
  for (const ListedPatch& listed : patches_) append(all, listed.patch.paths());
  return all;
}

Strings PatchSeries::names_in(PatchState state) const {
  Strings names;
  for (const ListedPatch& listed : patches_) {
    if (listed.state == state) names.push_back(listed.name);
  }
  return names;
}

FileTree PatchSeries::files_at(const std::string& commit, const Strings& more) const {
  Strings wanted = paths();
  append(wanted, more);
  return read_committed_files(Git(*runner_, checkout_), commit, wanted);
}

std::vector<bool> PatchSeries::present_in(FileTree tree) const {
  std::vector<bool> present(patches_.size());
  // From the last, since a patch may change lines that an earlier one added.
  for (std::size_t i = patches_.size(); i-- > 0;) {
    present[i] = take_out_patch(patches_[i].patch, tree, fuzz_);
  }
  return present;
}

// Whether a file that is renamed may be overwritten before it has its new name.
bool PatchSeries::reuses_names(const FileTree& wanted) const {
  const auto is_overwritten = [&](const std::string& path) {
    return files_.contains(path) && wanted.contains(path) && files_.at(path) != wanted.at(path);
  };
  return std::ranges::any_of(patches_, [&](const ListedPatch& listed) {
    return std::ranges::any_of(listed.patch.files, [&](const FilePatch& file) {
      return file.renames && (is_overwritten(file.old_path) || is_overwritten(file.new_path));
    });
  });
}

void PatchSeries::write(const FileTree& wanted) const {
  runner_->perform([&] {
    if (has_unfinished_patching(checkout_))
      throw Error("patching " + checkout_.string() + " was cut short",
                  "run `jaxstack patches apply`");
  });
  remove_staged_files(*runner_, checkout_, paths());
  write_patched_files(*runner_, checkout_, files_, wanted, reuses_names(wanted));
}

void PatchSeries::undo_write(const FileTree& written) const {
  write_patched_files(*runner_, checkout_, written, files_, reuses_names(written));
}

void finish_patching(const Runner& runner, const Workspace& workspace) {
  for (const auto& [name, source] : workspace.settings.sources) {
    if (!source.path.empty()) finish_patching(runner, source.path);
  }
}

void write_all(const std::vector<PatchSeries>& all, const std::vector<FileTree>& wanted) {
  std::size_t done = 0;
  try {
    for (; done < all.size(); ++done) all[done].write(wanted[done]);
  } catch (...) {
    while (done-- > 0) all[done].undo_write(wanted[done]);
    throw;
  }
}

void warn_of_patch_commands(const PatchSeries& series) {
  if (!series.lacks_commands()) return;
  const std::string& source = series.source().name;
  Console::warn(source + " lacks what the pin's patch_cmds do to the pinned commit",
                fmt::format("run them in {} if it needs them, then add patch_cmds to the setting "
                            "sources.{}.skip_patches",
                            series.checkout().string(), source));
}

void warn_of_absent_patches(const PatchSeries& series) {
  warn_of_patch_commands(series);
  const std::string& source = series.source().name;
  if (const Strings missing = series.names_in(PatchState::missing); !missing.empty()) {
    Console::warn(fmt::format("{} lacks patches that the pinned commit gets: {}", source,
                              join(missing, ", ")),
                  fmt::format("run `jaxstack patches apply {}`", source));
  }
  if (const Strings stuck = series.names_in(PatchState::conflicting); !stuck.empty()) {
    Console::warn(
        fmt::format("{} lacks patches that do not apply to it: {}", source, join(stuck, ", ")),
        fmt::format("see `jaxstack patches status`; if it does not need them, run "
                    "`jaxstack config --set sources.{}.skip_patches={}`",
                    source, join(stuck, ",")));
  }
}

}  // namespace jaxstack
