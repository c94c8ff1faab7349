#include "prebuilt/packages.h"

#include "prebuilt/file_kinds.h"

namespace jaxstack {
namespace {

std::string package_folder(const CheckoutFile& build_file) {
  return fs::path(build_file.path).parent_path();
}

std::string name_in_package(const CheckoutFile& build_file, const CheckoutFile& file) {
  const std::string folder = package_folder(build_file);
  return file.path.substr(folder.empty() ? 0 : folder.size() + 1);
}

// How the labels of a target may end. A repository's root may be any folder of the checkout.
Strings label_endings(const std::string& package, const std::string& name) {
  Strings endings = {"//:" + name};
  for (std::string_view rest = package; !rest.empty(); take_until(rest, '/')) {
    endings.push_back(fmt::format("//{}:{}", rest, name));
    if (file_name_of(package) == name) endings.push_back(fmt::format("//{}", rest));
  }
  return endings;
}

bool has_label(const Strings& words, const Strings& endings) {
  return std::any_of(words.begin(), words.end(), [&](const std::string& word) {
    return std::any_of(endings.begin(), endings.end(),
                       [&](const std::string& ending) { return word.ends_with(ending); });
  });
}

// What only hands its files on, or is a program that someone must run.
bool hands_on(const BuildStatement& statement) {
  return !statement.name().empty() && !statement.is_set("linkshared") &&
         matches_any({"filegroup", "alias", "*_binary", "!run_binary"}, statement.function);
}

}  // namespace

std::optional<CheckoutFile> Packages::build_file_of(const CheckoutFile& file) const {
  for (fs::path folder = file.path; !folder.empty();) {
    folder = folder.parent_path();
    for (const char* name : {"BUILD.bazel", "BUILD"}) {
      CheckoutFile candidate = {file.checkout, folder / name};
      std::error_code unreadable;
      if (fs::is_regular_file(on_disk(candidate), unreadable)) return candidate;
    }
  }
  return std::nullopt;
}

const std::vector<BuildStatement>& Packages::statements(const CheckoutFile& build_file) {
  if (!statements_.contains(build_file)) {
    const fs::path path = on_disk(build_file);
    statements_[build_file] = wheel_statements(read_file_if_present(path).value_or(""), path);
  }
  return statements_.at(build_file);
}

std::vector<const BuildStatement*> Packages::takers_of(const CheckoutFile& file, bool is_new) {
  std::vector<const BuildStatement*> takers;
  const std::optional<CheckoutFile> build_file = build_file_of(file);
  if (!build_file) return takers;
  const std::string name = name_in_package(*build_file, file);
  for (const BuildStatement& statement : statements(*build_file)) {
    if (statement.may_take(name, is_new)) takers.push_back(&statement);
  }
  return takers;
}

const BuildStatement* Packages::rule_for(const CheckoutFile& build_file, const std::string& label) {
  if (label.starts_with('@')) return nullptr;
  std::optional<CheckoutFile> home = build_file;
  const std::size_t colon = label.find(':');
  if (label.starts_with("//"))
    home = build_file_of({build_file.checkout,
                          (fs::path(label.substr(0, colon).substr(2)) / "BUILD").relative_path()});
  if (!home) return nullptr;
  const std::string_view name =
      colon == std::string::npos ? file_name_of(label) : std::string_view(label).substr(colon + 1);
  for (const BuildStatement& statement : statements(*home)) {
    if (statement.name() == name) return &statement;
  }
  return nullptr;
}

const std::map<CheckoutFile, std::string>& Packages::bazel_files() {
  if (bazel_files_) return *bazel_files_;
  std::map<CheckoutFile, std::string>& files = bazel_files_.emplace();
  for (std::size_t i = 0; i < checkouts_.size(); ++i) {
    if (checkouts_[i].commit.empty()) continue;
    const std::string names = Git(runner_, checkouts_[i].source.path)
                                  .output({"ls-files", "-z", "--", "*BUILD", "*.bazel", "*.bzl",
                                           "*WORKSPACE", "*WORKSPACE.bzlmod"});
    for (std::string_view rest = names; !rest.empty();) {
      const CheckoutFile file = {i, std::string(take_until(rest, '\0'))};
      if (fs::is_regular_file(on_disk(file))) files[file] = read_file(on_disk(file));
    }
  }
  return files;
}

std::string Packages::user_of(const CheckoutFile& file, bool is_new) {
  const CheckoutFile build_file =
      build_file_of(file).value_or(CheckoutFile{file.checkout, "BUILD"});
  return user_of_target(build_file, name_in_package(build_file, file), is_new);
}

std::string Packages::user_of_target(const CheckoutFile& build_file, const std::string& name,
                                     bool is_new) {
  using Target = std::pair<CheckoutFile, std::string>;
  std::vector<Target> waiting = {{build_file, name}};
  std::set<Target> seen;
  std::string user;
  const auto note = [&](const CheckoutFile& home, const BuildStatement& statement) {
    if (!hands_on(statement)) {
      user = statement.describe() + " in " + home.path;
    } else if (seen.emplace(home, statement.name()).second) {
      waiting.emplace_back(home, statement.name());
    }
  };
  for (; !waiting.empty() && user.empty(); is_new = false) {
    const Target target = std::move(waiting.back());
    waiting.pop_back();
    for (const BuildStatement& statement : statements(target.first)) {
      if (statement.may_take(target.second, is_new)) note(target.first, statement);
    }
    if (is_new || !user.empty()) continue;
    const Strings endings = label_endings(package_folder(target.first), target.second);
    for (const auto& [file, text] : bazel_files()) {
      if (!contains(text, target.second)) continue;
      if (!is_build_file(file.path)) {
        // A macro may name a file of its caller's package.
        const Strings words = starlark_words(text, file.path);
        const bool is_file = contains(target.second, ".");
        if (has_label(words, endings) || (is_file && contains(words, "\":" + target.second)) ||
            (is_file && contains(words, "\"" + target.second)))
          user = file.path;
        continue;
      }
      for (const BuildStatement& statement : statements(file)) {
        for (const auto& part : statement.parts) {
          if (has_label(part.second, endings)) note(file, statement);
        }
      }
    }
  }
  return user;
}

}  // namespace jaxstack
