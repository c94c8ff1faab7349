#include "install/receipt.h"

#include "util/hash.h"

namespace jaxstack {

// These member names are the stored format: add to them, and never rename one.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SearchPath, tag, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Library, input, path, linked, packaged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(InstalledFile, sha256, signature)

// The macro's functions are inline, and a saved build needs these from another file.
struct StoredReceipt : Receipt {};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredReceipt, distribution, distribution_version,
                                                installed_at, inputs, packed_settled, payload,
                                                files, pending, incoming)

void to_json(Json& json, const Receipt& receipt) {
  json = StoredReceipt{receipt};
  json["origin"] = receipt.provenance;
}

void from_json(const Json& json, Receipt& receipt) {
  receipt = json.get<StoredReceipt>();
  receipt.provenance = json.value("origin", Provenance());
}

namespace {

constexpr int kReceiptVersion = 3;

}  // namespace

std::string folder_name_for(const Workspace& workspace) {
  const std::string below = relative_inside(workspace.settings.venv, workspace.root);
  return sha256(below.starts_with('/') ? workspace.root.string() : below).substr(0, 12);
}

bool Receipt::in_payload(const std::string& path) const {
  return std::any_of(payload.begin(), payload.end(),
                     [&](const Library& library) { return library.path == path; });
}

const Library* Receipt::library_from(const std::string& input) const {
  const auto found = std::find_if(payload.begin(), payload.end(),
                                  [&](const Library& library) { return library.input == input; });
  return found == payload.end() ? nullptr : &*found;
}

std::map<std::string, std::string> Receipt::contents() const {
  std::map<std::string, std::string> digests;
  for (const auto& [path, file] : files) digests.emplace_hint(digests.end(), path, file.sha256);
  return digests;
}

std::string Receipt::describe_published() const {
  Strings commits;
  for (const auto& [source, commit] : provenance.published_base)
    commits.push_back(fmt::format("{} {}", source, commit.substr(0, 10)));
  return fmt::format("published as {} {}, from {}", distribution, distribution_version,
                     join(commits, " and "));
}

Receipts::Receipts(const Workspace& workspace)
    : workspace_(workspace.root),
      folder_(workspace.settings.venv / ".jaxstack-receipts" / folder_name_for(workspace)),
      version_1_folder_(workspace.state() / "receipts") {}

// Version 1 has the same members. It names an input of another repository without that repository,
// so a wheel that has one is packed once more.
std::optional<Receipt> Receipts::load(const std::string& wheel) const {
  const fs::path file = file_of(wheel);
  return load_state_as<Receipt>(fs::exists(file) ? file : version_1_folder_ / file.filename(),
                                kReceiptVersion);
}

void Receipts::save(const std::string& wheel, const Receipt& receipt) const {
  Json stored = receipt;
  stored["workspace"] = workspace_;
  save_state(file_of(wheel), kReceiptVersion, std::move(stored));
}

void Receipts::forget(const std::string& wheel) const {
  fs::remove(version_1_folder_ / (wheel + ".json"));
  fs::remove(file_of(wheel));
}

std::vector<fs::path> Receipts::files_of_others() const {
  std::vector<fs::path> files = glob_paths(escape_pattern(folder_.parent_path()) + "/*/*.json");
  std::erase_if(files, [&](const fs::path& file) { return file.parent_path() == folder_; });
  return files;
}

Strings Receipts::pending_of_others(const std::string& distribution) const {
  Strings paths;
  for (const fs::path& file : files_of_others()) {
    const std::optional<Receipt> theirs = load_state_as<Receipt>(file, kReceiptVersion);
    if (theirs && matches_any({distribution}, theirs->distribution)) append(paths, theirs->pending);
  }
  return paths;
}

fs::path Receipts::other_installer(const std::map<std::string, std::string>& contents) const {
  for (const fs::path& file : files_of_others()) {
    const std::optional<Receipt> theirs = load_state_as<Receipt>(file, kReceiptVersion);
    if (theirs && theirs->contents() == contents)
      return load_state(file, kReceiptVersion).value_or(Json::object()).value("workspace", "");
  }
  return {};
}

}  // namespace jaxstack
