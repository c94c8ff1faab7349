#include "tools/bazelisk.h"

#include "util/file.h"
#include "util/secrets.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// The file of that name in the folder, or in the nearest one above it; empty if there is none.
fs::path nearest_file_above(fs::path folder, const char* name) {
  std::error_code ignored;
  for (; !fs::is_regular_file(folder / name, ignored); folder = folder.parent_path()) {
    if (folder == folder.parent_path()) return {};
  }
  return folder / name;
}

std::string setting_in_rc_file(const fs::path& file, const std::string& name) {
  std::string value;
  for (const std::string& line : file.empty() ? Strings() : read_lines(file)) {
    const std::size_t sign = line.find('=');
    if (sign != std::string::npos && trim(line.substr(0, sign)) == name)
      value = trim(line.substr(sign + 1));
  }
  return value;
}

std::string filled_format_url(const BazeliskSetting& format,
                              const std::map<char, std::string>& values) {
  std::string url;
  for (std::size_t at = 0; at < format.value.size(); ++at) {
    if (format.value[at] != '%') {
      url += format.value[at];
    } else if (const auto value = values.find(format.value[++at]); value != values.end()) {
      url += value->second;
    } else {
      throw usage_error(fmt::format("{}: BAZELISK_FORMAT_URL has the unknown placeholder `{}`",
                                    format.origin, format.value.substr(at - 1, 2)),
                        "it takes %v, %o, %m, %e and %h; write %% for a percent sign");
    }
  }
  return url;
}

}  // namespace

BazeliskSetting bazelisk_setting(const Inherited& variables, const fs::path& workspace,
                                 const std::string& name) {
  if (std::string value = variables.get(name); !value.empty())
    return {std::move(value), "$" + name};
  for (const fs::path& file :
       {nearest_file_above(workspace, ".bazeliskrc"), resolve_path(workspace, "~/.bazeliskrc")}) {
    if (std::string value = setting_in_rc_file(file, name); !value.empty()) {
      learn_secrets({value}, file);
      return {std::move(value), file};
    }
  }
  return {};
}

BazelWish BazelWish::of(const Inherited& variables, const fs::path& workspace) {
  BazeliskSetting label = bazelisk_setting(variables, workspace, "USE_BAZEL_VERSION");
  if (const fs::path file = nearest_file_above(workspace, ".bazelversion");
      label.value.empty() && !file.empty()) {
    const Strings words = split(read_text(file), " \t\r\n");
    label = {words.empty() ? "" : words[0], file};
  }
  if (label.value.empty()) {
    label = bazelisk_setting(variables, workspace, "USE_BAZEL_FALLBACK_VERSION");
    if (label.value.starts_with("error:")) return {};
    label.value.erase(0, label.value.find(':') + 1);
  }
  const std::size_t start = label.value.find('/') + 1;
  const std::string version = label.value.substr(start);
  // A commit's id may start with digits too.
  if (version_numbers(version).empty() || version.size() == 40) return {};
  const std::string fork = label.value.substr(0, start == 0 ? 0 : start - 1);
  return {version, fork == "bazelbuild" ? "" : fork, label.origin};
}

std::string bazel_download_url(const Inherited& variables, const fs::path& workspace,
                               const BazelWish& wish, const std::string& processor) {
  const auto setting = [&](const char* name) {
    return bazelisk_setting(variables, workspace, name);
  };
  const BazeliskSetting base = setting("BAZELISK_BASE_URL");
  const BazeliskSetting format = setting("BAZELISK_FORMAT_URL");
  if (!base.value.empty() && !format.value.empty()) {
    throw usage_error(
        fmt::format("both BAZELISK_BASE_URL ({}) and BAZELISK_FORMAT_URL ({}) are set", base.origin,
                    format.origin),
        "keep one of them");
  }
  if (!format.value.empty()) {
    return filled_format_url(format, {{'e', ""},
                                      {'h', setting("BAZELISK_VERIFY_SHA256").value},
                                      {'m', processor},
                                      {'o', "linux"},
                                      {'v', wish.version},
                                      {'%', "%"}});
  }
  const std::string root = base.value.empty()
                               ? fmt::format("https://github.com/{}/bazel/releases/download",
                                             wish.fork.empty() ? "bazelbuild" : wish.fork)
                               : base.value.substr(0, base.value.find_last_not_of('/') + 1);
  return fmt::format("{0}/{1}/bazel-{1}-linux-{2}", root, wish.version, processor);
}

}  // namespace jaxstack
