#include "install/decide.h"

namespace jaxstack {
namespace {

using Cause = Reason::Cause;
using CommitMoves = std::map<std::string, std::string>;

// Why the whole wheel is needed whatever its inputs are.
Reason reason_apart_from_inputs(const std::optional<Receipt>& receipt, const Installed& installed,
                                const Artifacts& artifacts, Extent extent) {
  if (artifacts.knowledge == Knowledge::unasked) return {Cause::build_py_unasked};
  if (artifacts.knowledge == Knowledge::hidden) return {Cause::inputs_hidden};
  if (extent == Extent::whole) return {Cause::asked_for};
  if (!receipt) return {Cause::not_intact, installed};
  const bool only_libraries =
      installed.condition == Condition::files_modified &&
      std::all_of(installed.details.begin(), installed.details.end(),
                  [&](const std::string& path) { return receipt->in_payload(path); });
  if (installed.condition != Condition::intact && !only_libraries)
    return {Cause::not_intact, installed};
  Strings settings =
      changed_labels(receipt->provenance.configuration, artifacts.provenance.configuration);
  if (!settings.empty()) return {.cause = Cause::settings_changed, .settings = std::move(settings)};
  return {receipt->packed_settled ? Cause::none : Cause::packed_unsettled};
}

CommitMoves commit_moves(const SourceStates& before, const SourceStates& after) {
  CommitMoves moves;
  for (const SourceState& old : before) {
    for (const SourceState& now : after) {
      if (old.name == now.name && old.commit != now.commit && !old.commit.empty() &&
          !now.commit.empty())
        moves[old.commit] = now.commit;
    }
  }
  return moves;
}

// The generated files that must change for the new stamps; nothing unless those differ from the
// receipt's only in the sources' commits.
std::optional<GeneratedFiles> files_for_stamps(const Receipt& receipt, const Installed& installed,
                                               const Artifacts& artifacts) {
  const auto are_recorded = [&](const Stamps& stamps) {
    const Inputs digests = digests_of(stamps);
    return std::includes(receipt.inputs.begin(), receipt.inputs.end(), digests.begin(),
                         digests.end());
  };
  if (are_recorded(artifacts.stamps)) return GeneratedFiles();
  const CommitMoves moves = commit_moves(receipt.provenance.sources, artifacts.provenance.sources);
  Stamps unmoved = artifacts.stamps;
  for (auto& entry : unmoved) {
    for (const auto& [before, after] : moves)
      entry.second = replace_all(entry.second, after, before);
  }
  if (!installed.generated || !are_recorded(unmoved)) return std::nullopt;
  return with_new_commits(*installed.generated, moves);
}

// Nothing if the wheel can do without packing for this changed input.
std::optional<InputChange> obstacle_in(const std::string& input, const Receipt& receipt,
                                       const Installed& installed, const Artifacts& artifacts) {
  using enum InputChange::Kind;
  if (!receipt.inputs.contains(input)) return InputChange{input, added};
  if (!artifacts.digests.contains(input)) return InputChange{input, removed};
  const Library* library = receipt.library_from(input);
  if (library == nullptr) {
    const bool is_harmless =
        could_be_library(input) && installed.generated &&
        is_left_out(input, receipt, *installed.generated, installed.other_payload);
    return is_harmless ? std::nullopt : std::optional(InputChange{input, changed});
  }
  const auto linked = artifacts.search_paths.find(input);
  if (linked == artifacts.search_paths.end())
    return artifacts.finished.contains(input) ? std::nullopt
                                              : std::optional(InputChange{input, changed});
  // There is no telling what the packaging makes of another search path.
  return linked->second == library->linked ? std::nullopt
                                           : std::optional(InputChange{input, relinked});
}

Reason reason_in_inputs(const Receipt& receipt, const Installed& installed,
                        const Artifacts& artifacts, bool stamps_are_met) {
  Reason reason;
  for (const std::string& input : changed_inputs(receipt.inputs, artifacts)) {
    if (stamps_are_met && artifacts.stamps.contains(input)) continue;
    if (is_packing_command(input)) {
      reason.cause = Cause::packaging_changed;
    } else if (const auto obstacle = obstacle_in(input, receipt, installed, artifacts)) {
      reason.inputs.push_back(*obstacle);
    }
  }
  if (!reason.inputs.empty()) reason.cause = Cause::inputs_changed;
  return reason;
}

bool is_installed(const Library& library, const Receipt& receipt, const Installed& installed,
                  const Artifacts& artifacts) {
  const std::string& input = library.input;
  return artifacts.digests.at(input) == receipt.inputs.at(input) &&
         !artifacts.unmade.contains(input) && !contains(installed.details, library.path);
}

// The finished libraries that came without a file, and that the environment no longer holds.
Reason reason_in_finished(const Receipt& receipt, const Installed& installed,
                          const Artifacts& artifacts) {
  Reason reason;
  for (const Library& library : receipt.payload) {
    const auto finished = artifacts.finished.find(library.input);
    if (finished != artifacts.finished.end() && finished->second.file.empty() &&
        !is_installed(library, receipt, installed, artifacts))
      reason.inputs.push_back({library.input, InputChange::Kind::displaced});
  }
  if (!reason.inputs.empty()) reason.cause = Cause::inputs_changed;
  return reason;
}

NewContent content_for(const Library& library, const Receipt& receipt, const Artifacts& artifacts) {
  const std::string& digest = artifacts.digests.at(library.input);
  if (artifacts.unmade.contains(library.input)) return StagedFile();
  const auto finished = artifacts.finished.find(library.input);
  if (finished == artifacts.finished.end()) {
    const BuiltFile& built = artifacts.files.at(library.input);
    return LibraryCopy{built.path, digest, artifacts.digests_are_sha256 || built.digest.empty(),
                       artifacts.built_at, library.packaged};
  }
  // A wheel may have it under several names, and the file can be renamed only to one.
  if (receipt.library_from(library.input) == &library)
    return StagedFile{finished->second.file, digest};
  return LibraryCopy{finished->second.file, digest, true, 0, library.packaged};
}

ChangeSet::Kind kind_by_files(const ChangeSet& change) {
  return change.files.empty() && change.removed.empty() ? ChangeSet::Kind::keep
                                                        : ChangeSet::Kind::replace_files;
}

}  // namespace

Reason reason_for_whole_wheel(const std::optional<Receipt>& receipt, const Installed& installed,
                              const Artifacts& artifacts, Extent extent) {
  Reason reason = reason_apart_from_inputs(receipt, installed, artifacts, extent);
  if (!receipt || reason.cause != Cause::none || artifacts.knowledge == Knowledge::unbuilt)
    return reason;
  reason = reason_in_inputs(*receipt, installed, artifacts,
                            files_for_stamps(*receipt, installed, artifacts).has_value());
  return reason.cause != Cause::none ? reason : reason_in_finished(*receipt, installed, artifacts);
}

ChangeSet decide(const std::string& wheel, const std::optional<Receipt>& receipt,
                 const Installed& installed, const Artifacts& artifacts, Extent extent) {
  ChangeSet change = {wheel, ChangeSet::Kind::install_wheel,
                      reason_for_whole_wheel(receipt, installed, artifacts, extent)};
  if (!receipt || change.reason.cause != Cause::none) return change;
  if (artifacts.knowledge == Knowledge::unbuilt) return {wheel, ChangeSet::Kind::up_to_bazel};
  const std::optional<GeneratedFiles> texts = files_for_stamps(*receipt, installed, artifacts);
  if (!texts) return change;

  change.files.insert(texts->begin(), texts->end());
  change.receipt = *receipt;
  change.receipt.provenance = artifacts.provenance;
  change.receipt.inputs = artifacts.digests;
  for (const Library& library : receipt->payload) {
    if (!is_installed(library, *receipt, installed, artifacts))
      change.files.emplace(library.path, content_for(library, *receipt, artifacts));
    if (const auto made = artifacts.finished.find(library.input); made != artifacts.finished.end())
      change.receipt.provenance.hot[library.path] = made->second.note;
  }
  change.kind = kind_by_files(change);
  return change;
}

ChangeSet decide(const std::string& wheel, const std::optional<Receipt>& receipt,
                 const Installed& installed, const SavedWheel& saved, const Strings& present) {
  ChangeSet change = {.wheel = wheel, .removed = present, .receipt = saved.receipt};
  const bool is_intact = receipt && installed.condition == Condition::intact;
  for (const auto& [path, file] : saved.files) {
    if (!is_intact || !receipt->files.contains(path) ||
        receipt->files.at(path).sha256 != file.sha256)
      change.files.emplace(path, file);
  }
  if (receipt) append(change.removed, receipt->pending);
  std::erase_if(change.removed,
                [&](const std::string& path) { return saved.files.contains(path); });
  change.kind = kind_by_files(change);
  return change;
}

}  // namespace jaxstack
