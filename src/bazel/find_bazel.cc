#include "bazel/find_bazel.h"

#include "bazel/bazel_release.h"
#include "tools/bazel.h"
#include "tools/bazelisk.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

bool is_bazelisk(const fs::path& bazel) {
  std::error_code ignored;
  return bazel.filename() == "bazelisk" ||
         contains(fs::weakly_canonical(bazel, ignored).filename().string(), "bazelisk");
}

// Throws at another major version, and warns once of any other difference.
void check_bazel_version(const Runner& runner, const Workspace& workspace, const fs::path& bazel,
                         const fs::path& directory) {
  if (!workspace.settings.check_bazel_version || !fs::is_directory(directory)) return;
  const BazelWish wish = BazelWish::of(runner.variables(), directory);
  const std::string& wanted = wish.version;
  const std::string found = bazel_version_of(runner, workspace, bazel, directory);
  if (wanted.empty() || version_numbers(wanted) == version_numbers(found)) return;
  const std::string problem =
      fmt::format("{} is Bazel {}, but {} asks for {}", bazel.string(), found, wish.origin, wanted);
  if (version_numbers(wanted)[0] != version_numbers(found)[0]) {
    throw usage_error(problem,
                      "install Bazelisk, set `bazel.path` to that version, or try this one with "
                      "`jaxstack config --set bazel.check_version=false`");
  }
  workspace.cache(runner).get("bazel-version-" + sha256(directory.string()).substr(0, 8),
                              {bazel, file_signature(bazel), wanted}, [&] {
                                Console::warn(problem);
                                return true;
                              });
}

fs::path named_bazel(const Runner& runner, const Workspace& workspace, const fs::path& directory) {
  const std::string& name = workspace.settings.bazel;
  std::optional<fs::path> bazel = runner.variables().find_program(name);
  if (!bazel && name == "bazel") bazel = runner.variables().find_program("bazelisk");
  if (!bazel) {
    throw usage_error(
        fmt::format("cannot find Bazel as `{}`", name),
        fmt::format("install Bazelisk or {}, or run `jaxstack config --set bazel.path=PATH`",
                    trim("Bazel " + wanted_bazel_version(runner.variables(), directory))));
  }
  check_bazel_version(runner, workspace, *bazel, directory);
  return *bazel;
}

std::optional<fs::path> other_bazel_on_path(const Runner& runner, const Workspace& workspace,
                                            const fs::path& directory) {
  for (const std::string& name :
       Strings{"bazelisk", "bazel-" + wanted_bazel_version(runner.variables(), directory)}) {
    std::optional<fs::path> bazel =
        contains(name, "/") ? std::nullopt : runner.variables().find_program(name);
    if (!bazel) continue;
    try {
      check_bazel_version(runner, workspace, *bazel, directory);
      return bazel;
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
    }
  }
  return std::nullopt;
}

// `lack` says what is wrong with the Bazel on PATH.
fs::path released_bazel(const Runner& runner, const Workspace& workspace, const fs::path& directory,
                        const BazelRelease& release, const Error& lack) {
  const std::string by_hand = "\n  " + release.download_line();
  if (!release.is_present(workspace.cache(runner))) {
    // A rehearsal prints nothing, and must not pass for a download that nobody has tried.
    if (runner.dry_run() && runner.console().quiet()) {
      throw Error(lack.what(),
                  fmt::format("{}. With a network, `jaxstack develop` or `refresh` downloads that "
                              "version, as does:{}",
                              lack.hint(), by_hand),
                  lack.status());
    }
    try {
      release.install(runner);
    } catch (const std::runtime_error& failure) {
      throw_if_interrupted();
      throw Error(
          fmt::format("{}, and getting that version failed: {}", lack.what(), failure.what()),
          fmt::format(
              "{}. BAZELISK_BASE_URL or BAZELISK_FORMAT_URL names a mirror. This gets it:{}",
              lack.hint(), by_hand),
          lack.status());
    }
    if (runner.dry_run()) return release.program();
  }
  check_bazel_version(runner, workspace, release.program(), directory);
  return release.program();
}

}  // namespace

std::string bazel_version_of(const Runner& runner, const Workspace& workspace,
                             const fs::path& bazel, const fs::path& directory) {
  const std::string wanted = wanted_bazel_version(runner.variables(), directory);
  // Bazelisk would download that version in order to ask it.
  if (runner.dry_run() && !wanted.empty() && (is_bazelisk(bazel) || !fs::exists(bazel)))
    return dotted(version_numbers(wanted));
  // Asking takes a third as long as a build with nothing to do.
  const Json key = {file_signature(bazel), wanted,
                    bazelisk_setting(runner.variables(), directory, "USE_BAZEL_VERSION").value};
  std::string kept = workspace.cache(runner)
                         .get("version-of-bazel-" +
                                  sha256(bazel.string() + "\n" + directory.string()).substr(0, 8),
                              key, [&] { return bazel_version(runner, bazel, directory); })
                         .get<std::string>();
  if (wanted.empty() || version_numbers(kept)[0] == version_numbers(wanted)[0] ||
      !workspace.settings.check_bazel_version)
    return kept;
  // A wrapper may have gained the right version since, which matters until another has been got.
  const std::optional<BazelRelease> release =
      BazelRelease::wanted_by(runner.variables(), directory);
  return release && fs::exists(release->program()) ? kept : bazel_version(runner, bazel, directory);
}

fs::path find_bazel(const Runner& runner, const Workspace& workspace, const fs::path& directory) {
  if (!fs::is_directory(directory) && !runner.dry_run()) {
    throw usage_error(directory.string() + " does not exist",
                      "check `bazel.workspace` in the recipe");
  }
  try {
    return named_bazel(runner, workspace, directory);
  } catch (const Error& lack) {
    if (lack.status() == Exit::interrupted ||
        workspace.settings.values.at("bazel.path").origin.kind != Origin::Kind::built_in)
      throw;
    if (auto other = other_bazel_on_path(runner, workspace, directory)) return *other;
    const std::optional<BazelRelease> release =
        BazelRelease::wanted_by(runner.variables(), directory);
    if (!release) throw;
    return released_bazel(runner, workspace, directory, *release, lack);
  }
}

}  // namespace jaxstack
