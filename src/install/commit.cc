#include "install/commit.h"

#include <optional>
#include <set>

#include "install/saved_builds.h"
#include "install/staging.h"
#include "util/hash.h"
#include "util/timestamp.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

// Before these paths of the environment are overwritten or removed: keeps a copy of each file that
// no install accounts for, by the receipt or by a RECORD of one of the distributions.
void rescue_edits(const Workspace& workspace, const fs::path& site_packages, const Strings& paths,
                  const std::optional<Receipt>& receipt, const Strings& distributions) {
  Strings unproved;
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    const bool is_proved =
        receipt && receipt->files.contains(path) &&
        receipt->files.at(path).signature == file_signature(site_packages / path);
    if (!is_proved && !is_installer_note(path) && fs::is_regular_file(site_packages / path))
      unproved.push_back(path);
  }
  if (unproved.empty()) return;

  std::set<std::pair<std::string, std::string>> installed;
  const auto add = [&](const std::map<std::string, std::string>& contents) {
    installed.insert(contents.begin(), contents.end());
  };
  if (receipt) {
    add(receipt->contents());
    add(receipt->incoming);
  }
  for (const std::string& name : distributions) {
    for (const InstalledDistribution& found : InstalledDistribution::find(site_packages, name))
      add(wheel_contents(found.record()));
  }
  for (const std::string& path : unproved) {
    const File file = File::open(site_packages / path);
    const std::string digest = sha256_of(file);
    // An installer that is killed leaves empty files, which hold nobody's work.
    if (installed.contains({path, digest}) || file.size() == 0) continue;
    Console::warn(
        fmt::format("{} was edited in the environment; a copy is at {}", path,
                    relative_inside(workspace.rescue(file, digest, path), workspace.root)));
  }
}

// One change with all that it needs at hand.
struct ReadyChange {
  const ChangeSet* change = nullptr;
  InspectedWheel* present = nullptr;
  StagedFiles staged = {};
  std::optional<WholeWheel> whole = {};
};

class Committer {
 public:
  Committer(const Workspace& workspace, const fs::path& site_packages,
            const EnvironmentWriter& writer)
      : workspace_(workspace), site_packages_(site_packages), writer_(writer) {}

  // Makes room for a wheel, which the installer then puts in.
  void prepare_install(const ReadyChange& ready, const WholeWheel& whole) const {
    const Strings in_the_way = paths_in_the_way(*ready.present, whole, site_packages_);
    Strings outgoing = installed_paths(site_packages_, whole.info.distribution);
    append(outgoing, in_the_way);
    Receipt pending =
        announce(ready, whole.info.distribution, wheel_contents(whole.info.record), outgoing);
    writer_.remove(site_packages_, in_the_way);
    // From here on, what a kill leaves is found under the new name.
    if (std::exchange(pending.distribution, whole.info.distribution) != whole.info.distribution)
      writer_.save(ready.change->wheel, pending);
  }

  // Returns the receipt, which is not yet saved.
  Receipt replace_files(const ReadyChange& ready) const {
    Receipt receipt = ready.change->receipt;
    if (ready.change->kind == ChangeSet::Kind::replace_files) {
      std::map<std::string, std::string> incoming;
      for (const auto& [path, staged] : ready.staged) incoming[path] = staged.sha256;
      announce(ready, receipt.distribution, incoming, ready.change->removed);
      writer_.remove(site_packages_, ready.change->removed);
      // RECORD goes last, so that it never lists what is not there.
      for (const bool records : {false, true}) {
        for (const auto& [path, staged] : ready.staged) {
          if (is_record(path) == records) writer_.move_in(staged.file, site_packages_ / path);
        }
      }
    }
    const std::optional<Receipt>& earlier = ready.present->receipt;
    for (auto& [path, file] : receipt.files) {
      if (const auto staged = ready.staged.find(path); staged != ready.staged.end()) {
        // A saved build keeps the time at which it was first installed.
        if (!std::holds_alternative<SavedFile>(ready.change->files.at(path)))
          receipt.installed_at = timestamp();
        file = {staged->second.sha256, file_signature(site_packages_ / path)};
      } else if (earlier) {
        file.signature = earlier->files.at(path).signature;
      }
    }
    receipt.pending.clear();
    receipt.incoming.clear();
    return receipt;
  }

 private:
  // Keeps the edits that are about to be lost, and notes in the present receipt what will be
  // touched. That receipt stays true of whatever still matches it.
  Receipt announce(const ReadyChange& ready, const std::string& distribution,
                   const std::map<std::string, std::string>& incoming, Strings touched) const {
    Receipt pending = ready.present->receipt.value_or(Receipt());
    if (pending.distribution.empty()) pending.distribution = distribution;
    append(touched, keys_of(incoming));
    rescue_edits(workspace_, site_packages_, touched, ready.present->receipt,
                 {pending.distribution, distribution});
    append(pending.pending, touched);
    std::sort(pending.pending.begin(), pending.pending.end());
    pending.pending.erase(std::unique(pending.pending.begin(), pending.pending.end()),
                          pending.pending.end());
    for (const auto& [path, sha256] : incoming) pending.incoming[path] = sha256;
    writer_.save(ready.change->wheel, pending);
    return pending;
  }

  const Workspace& workspace_;
  const fs::path& site_packages_;
  const EnvironmentWriter& writer_;
};

}  // namespace

void EnvironmentWriter::require(const std::string& wheel, const Strings& requirements) const {
  environment_.require("wheel " + wheel, requirements);
}

void EnvironmentWriter::install(const Strings& wheel_files) const {
  environment_.installer().install_wheels(wheel_files);
}

void EnvironmentWriter::move_in(const fs::path& staged, const fs::path& target) const {
  fs::create_directories(target.parent_path());
  // Python trusts bytecode by its source's size and second, which two versions may share.
  if (target.extension() == ".py") fs::remove_all(target.parent_path() / "__pycache__");
  move_into_place(staged, target);
}

void EnvironmentWriter::remove(const fs::path& site_packages, const Strings& paths) const {
  remove_installed_files(site_packages, paths);
}

void EnvironmentWriter::save(const std::string& wheel, const Receipt& receipt) const {
  receipts_.save(wheel, receipt);
}

std::vector<Receipt> commit(const Workspace& workspace, const Python& python,
                            const EnvironmentWriter& writer, std::vector<InspectedWheel> wheels,
                            const std::vector<ChangeSet>& changes, const Packer& pack) {
  const BuildStore store(workspace);
  const Staging staging(workspace.settings.venv);
  std::vector<ReadyChange> all;
  // Staged before any packing, whose call of Bazel could rewrite the libraries.
  for (const ChangeSet& change : changes) {
    const auto present = std::find_if(
        wheels.begin(), wheels.end(),
        [&](const InspectedWheel& wheel) { return wheel.recipe->name == change.wheel; });
    all.push_back(
        {&change, &*present, staging.stage(change, store.objects(), python.site_packages)});
  }
  for (ReadyChange& ready : all) {
    if (ready.change->kind == ChangeSet::Kind::install_wheel) ready.whole = pack(*ready.change);
  }
  for (const ReadyChange& ready : all) {
    if (ready.whole)
      writer.require(ready.change->wheel,
                     requirements_of(*ready.whole, *ready.present->recipe, workspace.recipe));
  }
  const bool changes_files =
      std::any_of(changes.begin(), changes.end(),
                  [](const ChangeSet& change) { return change.kind != ChangeSet::Kind::keep; });
  if (changes_files) store.keep_previous(python, wheels);

  const Committer committer(workspace, python.site_packages, writer);
  Strings wheel_files;
  for (const ReadyChange& ready : all) {
    if (!ready.whole) continue;
    committer.prepare_install(ready, *ready.whole);
    wheel_files.push_back(ready.whole->file);
  }
  if (!wheel_files.empty()) writer.install(wheel_files);
  std::vector<Receipt> receipts;
  for (const ReadyChange& ready : all) {
    InspectedWheel& present = *ready.present;
    present.receipt = receipts.emplace_back(
        ready.whole ? receipt_of_install(*ready.whole, *present.recipe, python.site_packages)
                    : committer.replace_files(ready));
    if (ready.change->kind != ChangeSet::Kind::keep) present.stored.reset();
  }
  // Also those of other wheels, whose files have new signatures.
  for (const InspectedWheel& wheel : wheels) {
    if (wheel.receipt && wheel.receipt != wheel.stored)
      writer.save(wheel.recipe->name, *wheel.receipt);
  }
  if (changes_files) store.prune();
  return receipts;
}

}  // namespace jaxstack
