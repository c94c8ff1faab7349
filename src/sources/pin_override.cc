#include "sources/pin_override.h"

#include "sources/pin_file.h"
#include "sources/pin_url.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// As git abbreviates, and so as GitHub's API names an archive's folder.
constexpr std::size_t kShortestCommit = 7;

// The text with the longest beginning of `before` in it changed to as much of `after`.
std::string with_commit_replaced(const std::string& text, const std::string& before,
                                 const std::string& after) {
  for (std::size_t size = before.size(); size >= kShortestCommit; --size) {
    if (contains(text, before.substr(0, size)))
      return replace_all(text, before.substr(0, size), after.substr(0, size));
  }
  return text;
}

std::string integrity_of(const std::string& digest) {
  return "sha256-" + replace_all(replace_all(digest_to_base64(digest), "-", "+"), "_", "/") + "=";
}

}  // namespace

fs::path file_of_label(const std::string& label, const fs::path& bazel_workspace,
                       const fs::path& package) {
  const std::size_t slashes = label.find("//");
  const std::string rest = slashes == std::string::npos ? label : label.substr(slashes + 2);
  return (slashes == std::string::npos ? package : bazel_workspace) / join(split(rest, ":"), "/");
}

ModuleDeclaration find_module(const fs::path& bazel_workspace, const std::string& repository,
                              const FileReader& read) {
  ModuleDeclaration declaration = {repository};
  Strings names = {bazel_workspace / "MODULE.bazel"};
  Strings texts;
  bool has_repo_name = false;
  for (std::size_t i = 0; i < names.size(); ++i) {
    texts.push_back(read(names[i]).value_or(""));
    for (const StarlarkCall& call : top_level_calls(StarlarkFile(texts[i], names[i]))) {
      if (call.function == "include") {
        const std::string name = file_of_label(call.string("0"), bazel_workspace, bazel_workspace);
        if (name.ends_with(".MODULE.bazel") && !contains(names, name)) names.push_back(name);
      } else if (call.function == "bazel_dep" && !has_repo_name) {
        has_repo_name = call.string("repo_name") == repository;
        if (has_repo_name || call.string("name") == repository)
          declaration = {call.string("name"), true};
      }
    }
  }
  for (std::size_t i = 0; i < names.size() && !declaration.pin; ++i) {
    if (contains(texts[i], "_override"))
      declaration.pin = ModuleOverride::find(texts[i], names[i], declaration.module);
  }
  return declaration;
}

std::optional<ModuleOverride> ModuleOverride::find(std::string text, const std::string& file_name,
                                                   const std::string& module) {
  StarlarkFile file(std::move(text), file_name);
  const Strings kinds = {"archive_override", "git_override", "single_version_override"};
  for (StarlarkCall& call : top_level_calls(file)) {
    if (contains(kinds, call.function) && call.string("module_name") == module)
      return ModuleOverride(std::move(file), std::move(call), module);
  }
  return std::nullopt;
}

ModuleOverride ModuleOverride::reread(std::string text) const {
  std::optional<ModuleOverride> found = find(std::move(text), file_name(), module_);
  if (!found) throw Error("cannot rewrite the override in " + file_name(), "edit it by hand");
  return std::move(*found);
}

std::set<std::size_t> ModuleOverride::literals_of(const std::string& argument) const {
  if (!has(argument)) return {};
  return call_.arguments.at(argument).value.value_or(StarlarkValue()).literals;
}

PinFetch ModuleOverride::fetch() const {
  PinFetch fetch = {call_.strings("url"),
                    pinned_sha256(call_.string(has("integrity") ? "integrity" : "sha256"))};
  append(fetch.urls, call_.strings("urls"));
  if (!has("strip_prefix") || call_.arguments.at("strip_prefix").value)
    fetch.strip_prefix = call_.string("strip_prefix");
  return fetch;
}

std::string ModuleOverride::archive() const {
  Strings urls = call_.strings("url");
  append(urls, call_.strings("urls"));
  for (const std::string& url : urls) {
    if (matches_any({"https://github.com/*", "https://api.github.com/*"}, url)) return url;
  }
  const auto telling = std::find_if(
      urls.begin(), urls.end(), [](const std::string& url) { return !repository_of(url).empty(); });
  return telling != urls.end() ? *telling : urls.empty() ? "" : urls[0];
}

std::string ModuleOverride::commit() const {
  for (const std::string& found :
       {call_.string("commit"), call_.string("tag"), revision_of(archive()),
        commit_in(call_.string("strip_prefix"))}) {
    if (!found.empty()) return found;
  }
  return "";
}

std::string ModuleOverride::repository() const {
  if (has("remote")) return call_.string("remote");
  const std::string url = repository_of(archive());
  return url == archive() ? "" : url;
}

Strings ModuleOverride::patch_labels() const {
  if (has("patches") && !call_.arguments.at("patches").value) {
    throw Error(file_name() + " computes its list of patches, so jaxstack cannot read it",
                "write the list as plain labels");
  }
  return call_.strings("patches");
}

std::size_t ModuleOverride::patch_strip() const {
  Strings arguments = {"-p" + call_.string("patch_strip")};
  append(arguments, call_.strings("patch_args"));
  return strip_level_in(arguments).value_or(0);
}

bool ModuleOverride::lacks_strip_level() const {
  return patch_labels().empty() && !has("patch_strip") &&
         !strip_level_in(call_.strings("patch_args"));
}

std::size_t ModuleOverride::new_patch_strip() const {
  return lacks_strip_level() ? 1 : patch_strip();
}

bool ModuleOverride::uses_gnu_patch() const {
  const Strings arguments = call_.strings("patch_args");
  return !call_.string("patch_tool").empty() ||
         std::any_of(arguments.begin(), arguments.end(),
                     [](const std::string& argument) { return !argument.starts_with("-p"); });
}

bool ModuleOverride::has_patch_commands() const { return has("patch_cmds"); }

std::string ModuleOverride::with_patch(const std::string& label) const {
  const auto with_argument = [](const ModuleOverride& edited, const std::string& argument) {
    // Where buildifier sorts it to.
    const StarlarkArgument& before =
        edited.call_.arguments.at(edited.has("patch_strip") ? "patch_strip" : "module_name");
    return edited.file_.with_arguments(before.first, before.last, {argument});
  };
  const ModuleOverride edited =
      lacks_strip_level() ? reread(with_argument(*this, "patch_strip = 1")) : *this;
  if (!has("patches")) return with_argument(edited, fmt::format("patches = [\"{}\"]", label));
  const StarlarkArgument& list = edited.call_.arguments.at("patches");
  if (const auto open = list.value.value_or(StarlarkValue()).own_list)
    return edited.file_.with_item(*open, edited.file_.closing(*open), label);
  std::string text = edited.file_.text();
  return text.insert(edited.file_.tokens()[list.last].end, fmt::format(" + [\"{}\"]", label));
}

std::string ModuleOverride::with_checksum(
    const std::function<std::string(const std::string&)>& checksum) const {
  std::map<std::size_t, std::string> contents;
  for (const std::string argument : {"integrity", "sha256"}) {
    if (!has(argument)) continue;
    const std::set<std::size_t> literals = literals_of(argument);
    const std::string digest = checksum(archive());
    const std::string wanted = argument == "sha256" ? digest : integrity_of(digest);
    // The algorithm's name may be a string of its own, and so stay.
    const std::size_t kept = literals.size() > 1 ? std::string_view("sha256-").size() : 0;
    for (const std::size_t i : literals) {
      if (kept == 0 || !file_.tokens()[i].text.starts_with("sha256-"))
        contents[i] = wanted.substr(kept);
    }
    if (reread(file_.with_strings(contents)).call_.string(argument) != wanted) {
      throw Error(fmt::format("{} computes the `{}` of {}, so jaxstack cannot rewrite it",
                              file_name(), argument, module_),
                  "write it as one string");
    }
  }
  return file_.with_strings(contents);
}

std::string ModuleOverride::with_commit(
    const std::string& commit,
    const std::function<std::string(const std::string&)>& checksum) const {
  const std::string before = this->commit();
  const bool is_full = commit_in(before) == before;
  std::map<std::size_t, std::string> contents;
  for (const std::string argument : {"commit", "url", "urls", "strip_prefix"}) {
    for (const std::size_t i : literals_of(argument)) {
      const std::string& text = file_.tokens()[i].text;
      contents[i] = argument == "commit" && text == before ? commit
                    : is_full ? with_commit_replaced(text, before, commit)
                              : text;
    }
  }
  const ModuleOverride moved = reread(file_.with_strings(contents));
  const bool is_prefix_known = !has("strip_prefix") || call_.arguments.at("strip_prefix").value;
  if (moved.commit() != commit || !is_prefix_known ||
      (!archive().empty() && !contains(moved.archive(), commit.substr(0, kShortestCommit)))) {
    throw Error(fmt::format("{} does not pin {} by a commit that jaxstack can rewrite", file_name(),
                            module_),
                "write a commit's full id in its `urls` and `strip_prefix`, or in its `commit`");
  }
  return moved.with_checksum(checksum);
}

std::string ModuleOverride::without_patches(const Strings& names) const {
  std::set<std::size_t> items;
  for (const std::size_t i : literals_of("patches")) {
    const std::string& label = file_.tokens()[i].text;
    const bool is_item = (file_.is(i - 1, "[") || file_.is(i - 1, ",")) &&
                         (file_.is(i + 1, "]") || file_.is(i + 1, ","));
    if (is_item && contains(names, file_name_of_label(label))) items.insert(i);
  }
  std::string text = file_.without_items(items);
  for (const std::string& label : reread(text).call_.strings("patches")) {
    if (!contains(names, file_name_of_label(label))) continue;
    throw Error(fmt::format("{} computes the label {}, so jaxstack cannot take it off the list",
                            file_name(), label),
                "the new commit has that patch; take it off by hand, then run the command again");
  }
  return text;
}

}  // namespace jaxstack
