#include "tools/bazelrc.h"

#include <algorithm>
#include <map>

#include "tools/bazelisk.h"
#include "util/secrets.h"

namespace jaxstack {
namespace {

// The file may be a commit's, but Bazelisk's setting outranks it.
std::string version_label(const BazelCommand& command, const FileReader& read) {
  const std::string chosen =
      bazelisk_setting(command.inherited, command.workspace, "USE_BAZEL_VERSION").value;
  const std::string label =
      chosen.empty() ? read(command.workspace / ".bazelversion").value_or("") : chosen;
  return label.substr(label.substr(0, label.find('\n')).find('/') + 1);
}

// Far above any real file. Bazel itself refuses a cycle, so here it only has to end.
constexpr std::size_t kMostImports = 1000;
constexpr std::size_t kMostExpansions = 10'000;

// As Bazel's client splits a line: `#` starts a comment, and a backslash escapes within both
// quotes.
Strings rc_words(std::string_view line) {
  Strings words(1);
  char quote = 0;
  for (std::size_t i = 0; i < line.size() && (quote != 0 || line[i] != '#'); ++i) {
    const char c = line[i];
    if (c == '\\') {
      words.back() += line.substr(++i, 1);
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote == 0 && (c == ' ' || c == '\t' || c == '\r')) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

// Whether a version meets a condition such as ">=8.5.0" or "~8".
bool meets(const std::string& version, const std::string& condition) {
  const std::size_t digit = std::min(condition.find_first_of("0123456789"), condition.size());
  const std::string relation = condition.substr(0, digit);
  std::vector<int> wanted = version_numbers(condition.substr(digit));
  std::vector<int> found = version_numbers(version);
  if (relation == "~") {
    const std::size_t fixed = std::min<std::size_t>({wanted.size(), found.size(), 2});
    return found >= wanted && std::equal(wanted.data(), wanted.data() + fixed, found.data());
  }
  wanted.resize(3);
  found.resize(3);
  return found == wanted ? contains(relation, "=") && relation != "!="
                         : relation == "!=" || contains(relation, found < wanted ? "<" : ">");
}

// Without a version, the newest Bazel is meant.
bool reads_rc_variable(const std::string& version) {
  const std::vector<int> numbers = version_numbers(trim(plain_text(version)));
  return numbers.empty() || numbers >= std::vector{9};
}

// The lines of all rc files, by what they start with: "build", "common:rocm".
class RcFiles {
 public:
  RcFiles(const BazelCommand& command, const FileReader& read) : command_(command), read_(read) {
    const Strings& startup = command.startup_options;
    if (boolean_option(startup, "ignore_all_rc_files", false)) return;
    if (boolean_option(startup, "system_rc", true)) add("/etc/bazel.bazelrc");
    if (boolean_option(startup, "workspace_rc", true)) add(".bazelrc");
    if (boolean_option(startup, "home_rc", true)) add("~/.bazelrc");
    const std::string named = environment_value(command, "BAZELRC");
    if (!named.empty() && reads_rc_variable(version_label(command, read))) {
      for (const std::string& name : split(named, ",")) add(name);
    }
    for (const std::string& name : option_values(startup, "bazelrc")) {
      if (name == "/dev/null") break;
      add(name);
    }
  }

  const std::vector<fs::path>& paths() const { return paths_; }

  // From the least specific command to the most.
  Strings options(const std::string& suffix) const {
    Strings sections = {"always", "common", "build"};
    if (command_.verb == "cquery") sections.emplace_back("test");
    if (command_.verb != "build") sections.push_back(command_.verb);
    Strings all;
    for (const std::string& section : sections) {
      if (const auto found = lines_.find(section + suffix); found != lines_.end())
        append(all, found->second);
    }
    return all;
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): bounded by kMostImports
  void add(const std::string& name) {
    if (++imports_ > kMostImports) return;
    const fs::path path = resolve_path(
        command_.workspace, replace_all(name, "%workspace%", command_.workspace.string()));
    const auto restored = command_.rc_files.find(relative_inside(path, command_.workspace));
    if (restored == command_.rc_files.end()) paths_.push_back(path);
    const std::string text = plain_text(
        restored == command_.rc_files.end() ? read_(path).value_or("") : restored->second);
    for (const std::string& line : split(replace_all(text, "\\\n", ""), "\n")) {
      const Strings words = rc_words(line);
      if (words.size() < 2) continue;
      learn_secrets(words, path.filename());
      if (words[0] == "import" || words[0] == "try-import") {
        add(words[1]);
      } else if (words[0] != "try-import-if-bazel-version") {
        append(lines_[words[0]], {words.begin() + 1, words.end()});
      } else if (meets(trim(version_label(command_, read_)), words[1])) {
        add(words.back());
      }
    }
  }

  const BazelCommand& command_;
  const FileReader& read_;
  std::map<std::string, Strings> lines_;
  std::vector<fs::path> paths_;
  std::size_t imports_ = 0;
};

Strings expand_configs(const RcFiles& rc, Strings options) {
  Strings expanded;
  std::reverse(options.begin(), options.end());
  for (std::size_t expansions = 0; !options.empty();) {
    std::string word = std::move(options.back());
    options.pop_back();
    if (word == "--config" && !options.empty()) {
      options.back().insert(0, "--config=");
      continue;
    }
    const bool enables_linux = word == "--enable_platform_specific_config" ||
                               word == "--enable_platform_specific_config=true";
    if ((enables_linux || word.starts_with("--config=")) && ++expansions <= kMostExpansions) {
      const Strings more = rc.options(":" + (enables_linux ? "linux" : word.substr(9)));
      options.insert(options.end(), more.rbegin(), more.rend());
    }
    expanded.push_back(std::move(word));
  }
  return expanded;
}

}  // namespace

Strings effective_options(const BazelCommand& command, const FileReader& read) {
  const RcFiles rc(command, read);
  Strings options = rc.options("");
  append(options, command.options);
  return expand_configs(rc, std::move(options));
}

std::vector<fs::path> rc_files_read(const BazelCommand& command) {
  const FileReader read = read_file_if_present;
  return RcFiles(command, read).paths();
}

bool uses_service(const Strings& options, const std::string& name) {
  const Strings values = option_values(options, name);
  return contains(options, "--" + name) || (!values.empty() && !values.back().empty());
}

bool boolean_option(const Strings& options, const std::string& name, bool otherwise) {
  for (const std::string& option : options) {
    if (option == "--" + name || option == "--no" + name) otherwise = option == "--" + name;
    if (option.starts_with("--" + name + "="))
      otherwise = contains(Strings{"1", "true", "t", "yes", "y"}, lower(split(option, "=").back()));
  }
  return otherwise;
}

Strings option_values(const Strings& options, const std::string& name) {
  Strings values;
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (options[i].starts_with("--" + name + "="))
      values.push_back(options[i].substr(name.size() + 3));
    if (options[i] == "--" + name && i + 1 < options.size()) values.push_back(options[++i]);
  }
  return values;
}

DependencySystems dependency_systems(const BazelCommand& command, const std::string& bazel_version,
                                     const FileReader& read) {
  const auto exists = [&](const char* name) { return read(command.workspace / name).has_value(); };
  std::string version = bazel_version;
  if (version.empty()) {
    version = version_label(command, read);
    version.erase(0, version.find_first_of("0123456789"));
  }
  // Bazel 7 has both systems on, so without a version the files alone decide.
  const int major = version_numbers(version).empty() ? 7 : version_numbers(version)[0];
  const Strings options = effective_options(command, read);
  const bool modules = major >= 9 || boolean_option(options, "enable_bzlmod", major >= 7);
  const bool workspace =
      major < 9 && (!modules || boolean_option(options, "enable_workspace", major < 8));
  return {modules && exists("MODULE.bazel"),
          workspace && (exists("WORKSPACE") || exists("WORKSPACE.bazel") ||
                        (modules && exists("WORKSPACE.bzlmod")))};
}

}  // namespace jaxstack
