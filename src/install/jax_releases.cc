#include "install/jax_releases.h"

#include "config/recipe.h"
#include "host/rocm.h"
#include "install/package_origins.h"
#include "util/hash.h"
#include "util/json.h"
#include "util/scratch.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

// Written last, and touched at each use.
constexpr const char* kReadyFile = "release.json";

Strings wheels_of_release(const JaxRelease& request) {
  const std::string release = request.version.substr(0, request.version.find(".post"));
  // Some releases of jax have no jaxlib of their own, and old ones require it only by the extra.
  Strings wheels = {"jax[cpu]==" + release, "jaxlib<=" + release};
  const PrebuiltRecipe recipe = Recipe::built_in().at("jax").prebuilt;
  Variables values = recipe.defaults;
  values.insert({{"version", request.version}, {"release", release}});
  if (const auto rocm = find_system_rocm())
    values["rocm_namespace"] = rocm_namespace(rocm_version(*rocm));
  for (const std::string& item : recipe.wheels.at(request.backend)) {
    if (!item.starts_with("jaxlib"))
      wheels.push_back(expand(item, [&](const std::string& name) { return values.at(name); }));
  }
  return wheels;
}

std::uint64_t bytes_below(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_symlink() && entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
std::string requirements_without_jax(const fs::path& file, int depth) {
  if (depth > 16) throw usage_error(file.string() + " includes itself", "remove that `-r`");
  // For pip, a lone CR ends a line too.
  const std::string text = replace_all(plain_text(read_file(file)), "\r", "\n");
  std::string kept;
  for (const std::string& line : split(replace_all(text, "\\\n", " "), "\n")) {
    const Strings words = split(line, " \t=");
    if (words.empty() || words[0].starts_with('#')) continue;
    const auto beside = [&] { return resolve_path(file.parent_path(), words.at(1)); };
    const std::string name =
        replace_all(lower(words[0].substr(0, words[0].find_first_of("[<>~!;@"))), "_", "-");
    if (words.size() > 1 && (name == "-r" || name == "--requirement")) {
      kept += requirements_without_jax(beside(), depth + 1);
    } else if (words.size() > 1 && (name == "-c" || name == "--constraint")) {
      kept += "-c " + beside().string() + "\n";
    } else if (!matches_any({"jax", "jaxlib", "jax-*-plugin", "jax-*-pjrt"}, name)) {
      // With one hash, an installer would ask for those of JAX too.
      kept += line.substr(0, line.find("--hash")) + "\n";
    }
  }
  return kept;
}

JaxReleases::JaxReleases(const Runner& runner)
    : runner_(runner),
      uv_(runner.variables().get("JAXSTACK_PYTHON_INSTALLER") == "pip"
              ? std::nullopt
              : runner.variables().find_program("uv")),
      root_(user_cache_folder() / "releases") {}

// uv does not read pip's settings, so it is given those for which it has none of its own.
Variables JaxReleases::index_variables() const {
  if (!uv_ || !runner_.variables().find_program("python3")) return {};
  Variables given;
  for (const std::string& line :
       split(runner_.query({{"python3", "-B", "-m", "pip", "config", "list"}}).out, "\n")) {
    const std::string key = line.substr(0, line.find('='));
    const std::string name = key.substr(key.rfind('.') + 1);
    if (key.starts_with(":env:") || !given.contains(name))
      given[name] = replace_all(replace_all(line.substr(key.size() + 1), "\\n", " "), "'", "");
  }
  Strings links = split(given["find-links"], " ");
  std::erase_if(links,
                [](const auto& link) { return !contains(link, "://") && !fs::exists(link); });
  // pip takes the best version of all indexes, and uv by default only the first index's.
  Variables variables = {
      {"UV_DEFAULT_INDEX", given["index-url"]},
      {"UV_INDEX", given["extra-index-url"]},
      {"UV_INDEX_STRATEGY", given["extra-index-url"].empty() ? "" : "unsafe-best-match"},
      {"UV_FIND_LINKS", join(links, ",")},
      {"UV_OFFLINE", matches_any({"1", "true", "yes", "on"}, lower(given["no-index"])) ? "1" : ""}};
  if (!runner_.variables().get("UV_INDEX_URL").empty()) variables.erase("UV_DEFAULT_INDEX");
  std::erase_if(variables, [&](const auto& entry) {
    return entry.second.empty() || !runner_.variables().get(entry.first).empty();
  });
  return variables;
}

bool JaxReleases::create(const fs::path& folder, const std::string& python,
                         bool may_download) const {
  const auto works = [&](const Strings& argv) {
    runner_.remove_all(folder);
    return runner_.run({argv}, [](std::string_view) {}) == 0;
  };
  if (uv_) {
    Strings argv = {*uv_, "venv", "--no-project", "--python", python, folder};
    if (!may_download) argv.emplace_back("--no-python-downloads");
    return works(argv);
  }
  // A shim of pyenv's that fails may hide a program that runs.
  return std::ranges::any_of(split(runner_.variables().get("PATH"), ":"), [&](const auto& place) {
    const auto found = find_program("python" + python, place);
    return found && works({*found, "-I", "-m", "venv", folder});
  });
}

// The installer knows which Pythons a release has wheels for, so each is tried in turn. The first
// serves the most releases, and one Python for all leaves one difference fewer between them.
void JaxReleases::install(const fs::path& folder, const Strings& arguments,
                          const std::string& name) const {
  const fs::path python = folder / "bin/python";
  Command command = {uv_ ? Strings{*uv_, "pip", "install", "--python", python}
                         : Strings{python, "-I", "-m", "pip", "install", "--no-compile"},
                     {},
                     index_variables()};
  append(command.argv, {"--only-binary=jaxlib", "--only-binary=numpy", "--only-binary=scipy"});
  append(command.argv, arguments);
  // uv would otherwise take a wheel of that name from its cache, even if the file has changed.
  for (const std::string& argument : arguments) {
    if (uv_ && argument.starts_with("jax"))
      command.argv.push_back("--reinstall-package=" + split(argument, "[<=>~!; @").at(0));
  }
  Strings first_answer;
  for (const char* version : {"3.12", "3.13", "3.11", "3.14", "3.10"}) {
    if (!create(folder, version, first_answer.empty())) continue;
    Strings said = {fmt::format("With Python {}:", version)};
    if (runner_.run(command, [&](std::string_view line) { said.emplace_back(line); }) == 0) return;
    if (first_answer.empty()) first_answer = said;
  }
  runner_.remove_all(folder);
  if (first_answer.empty()) {
    throw Error("there is no Python to install " + name + " with",
                "put python3.12 on PATH with its venv module, or install uv");
  }
  throw Error(fmt::format("cannot install {}. {}", name, join(first_answer, "\n  ")),
              "check the version and the backend; a nightly needs its index in PIP_EXTRA_INDEX_URL "
              "or UV_INDEX");
}

fs::path JaxReleases::python(const JaxRelease& request) const {
  Strings arguments = wheels_of_release(request);
  std::string key = package_origins(runner_.variables(), request.version);
  for (const std::string& package : request.packages) {
    const bool is_path =
        package.starts_with('.') || contains(package, "/") || package.ends_with(".whl");
    const fs::path path = resolve_path(fs::current_path(), package);
    if (is_path && fs::is_directory(path)) arguments.emplace_back("-e");
    if (is_path && fs::is_regular_file(path)) key += file_signature(path);
    arguments.push_back(is_path && fs::exists(path) ? path.string() : package);
  }
  std::string listed;
  for (const std::string& file : request.requirement_files)
    listed += requirements_without_jax(resolve_path(fs::current_path(), file));
  if (contains(listed, "./") || contains(listed, " .")) key += fs::current_path();

  const fs::path folder =
      root_ / fmt::format("{}-{}-{}", request.version, request.backend,
                          sha256(key + listed + to_line(arguments)).substr(0, 10));
  const auto lock = runner_.lock(folder.string() + ".lock");
  const bool is_new = !fs::exists(folder / kReadyFile) || !fs::exists(folder / "bin/python");
  if (is_new) {
    runner_.begin(fmt::format("Installing jax {}", request.version));
    const fs::path list = folder.string() + ".txt";
    if (!listed.empty()) {
      runner_.write_file(list, listed);
      append(arguments, {"-r", list});
    }
    install(folder, arguments, "jax " + request.version);
    runner_.remove_all(list);
    // Bytecode for what every program imports, which a first timed run should not pay for.
    runner_.run({{folder / "bin/python", "-I", "-c", "import jax"}}, [](std::string_view) {});
  }
  runner_.perform([&] {
    if (is_new) save_state(folder / kReadyFile, 1, {{"bytes", bytes_below(folder)}});
    fs::last_write_time(folder / kReadyFile, fs::file_time_type::clock::now());
    mark_in_use(folder);
    if (is_new) prune();
  });
  return folder / "bin/python";
}

void JaxReleases::prune() const {
  const std::string given = runner_.variables().get("JAXSTACK_RELEASES_GB");
  const double limit = (given.empty() ? 20 : std::strtod(given.c_str(), nullptr)) * 1e9;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_use;
  for (const fs::path& file : glob_paths(escape_pattern(root_) + "/*/" + kReadyFile)) {
    std::error_code gone;
    by_use.emplace(fs::last_write_time(file, gone), file.parent_path());
  }
  double total = 0;
  for (const auto& [time, folder] : by_use) {
    total += load_state(folder / kReadyFile, 1).value_or(Json::object()).value("bytes", 0.0);
    if (total <= limit) continue;
    const auto lock = FileLock::if_free(folder.string() + ".lock");
    if (!lock || is_in_use(folder)) continue;
    fs::remove(folder / kReadyFile);
    fs::remove_all(folder);
  }
}

Strings JaxReleases::versions(const std::string& oldest, bool with_nightlies) const {
  constexpr const char* kFailure = "cannot list the releases of jax";
  constexpr const char* kCure = "check the settings of the package index";
  Strings found;
  if (uv_) {
    // uv lists nothing, but it names the newest one below any other.
    const ScratchFolder scratch;
    const Variables variables = index_variables();
    for (std::string below;; below = ",<=" + found.back() + ",!=" + found.back()) {
      write_file(scratch.path() / "in.txt", fmt::format("jax>={}{}", oldest, below));
      const Outcome newest =
          runner_.query({{*uv_, "pip", "compile", "--quiet", "--no-deps", "--no-header",
                          "--no-annotate", "--no-python-downloads", "--python-version=3.99",
                          with_nightlies ? "--prerelease=allow" : "--prerelease=disallow",
                          scratch.path() / "in.txt"},
                         {},
                         variables});
      if (!newest.ok() && contains(newest.err, "No solution") && !found.empty()) break;
      if (!newest.ok()) throw Error(fmt::format("{}: {}", kFailure, trim(newest.err)), kCure);
      found.push_back(split(newest.out, "= \n").at(1));
    }
  } else {
    Strings argv = {"python3", "-B", "-m", "pip", "index", "versions", "--ignore-requires-python",
                    "jax"};
    if (with_nightlies) argv.emplace_back("--pre");
    const std::string listing = runner_.query_or_throw({argv}, kFailure, kCure);
    for (const std::string& word : split(split(listing, "\n").at(1), " ,")) {
      const auto version = Version::parse(word);
      if (version && version->satisfies(">=" + oldest)) found.push_back(word);
    }
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace jaxstack
