#include "install/environment.h"

#include "bazel/build_py.h"
#include "install/base_python.h"
#include "util/shell.h"
#include "wheel/installed.h"

namespace jaxstack {
namespace {

constexpr int kNoteVersion = 1;
constexpr const char* kLockName = "jaxstack.json.lock";

struct Note {
  std::string path;  // Where the environment was, which its scripts have built in.
  bool creating = false;
  std::string installing = {};                       // Whose requirements, while that lasts.
  std::map<std::string, Strings> requirements = {};  // As last installed, by who asked.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Note, path, creating, installing, requirements)

Note load_note(const fs::path& prefix) {
  return load_state_as<Note>(prefix / "jaxstack.json", kNoteVersion).value_or(Note());
}

void save_note(const Runner& runner, const fs::path& prefix, const Note& note) {
  runner.write_file(prefix / "jaxstack.json", state_text(kNoteVersion, note));
}

// Console scripts and `activate` name the environment's folder. Each is replaced, not edited.
void relocate(const fs::path& prefix, const std::string& old_prefix) {
  constexpr std::uintmax_t kLargestScript = 1 << 20;
  for (const fs::path& script : list_directory(prefix / "bin")) {
    if (!fs::is_regular_file(fs::symlink_status(script)) ||
        fs::file_size(script) > kLargestScript) {
      continue;
    }
    const std::string before = read_file(script);
    if (contains(before, {"\0", 1})) continue;
    std::string after = before;
    // Both installers use the second form where a path does not fit into `#!`.
    const bool direct = before.starts_with("#!" + old_prefix + "/bin/python");
    const bool through_shell = before.starts_with("#!/bin/sh\n'''exec' ");
    if (direct || through_shell) {
      const std::size_t body = before.find('\n', direct ? 0 : before.find("\n' '''") + 1);
      after = fmt::format(
          "#!/bin/sh\n'''exec' \"$(dirname -- \"$(realpath -- \"$0\")\")/python\" "
          "\"$0\" \"$@\"\n' '''{}",
          before.substr(std::min(body, before.size())));
    } else if (script.filename().string().starts_with("activate") &&
               !(prefix.string().starts_with(old_prefix) && contains(before, prefix.string()))) {
      after = replace_all(before, old_prefix, prefix.string());
    }
    if (after != before) write_file(script, after, File::open(script).info().st_mode & 0777);
  }
}

// Neither installer replaces a package whose RECORD was never written. Other tools' packages may
// lack one too, so only what pip or uv began after the note was written goes.
void remove_half_installed(const fs::path& prefix, const fs::path& site_packages) {
  const std::int64_t started = change_time(File::open(prefix / "jaxstack.json").info());
  for (const fs::path& entry : list_directory(site_packages)) {
    if (entry.extension() != ".dist-info" || fs::exists(entry / "RECORD")) continue;
    const std::string installer = trim(read_file_if_present(entry / "INSTALLER").value_or("pip"));
    if (contains(Strings{"pip", "uv", ""}, installer) &&
        change_time(File::open(entry).info()) > started)
      fs::remove_all(entry);
  }
}

// Whether it holds more than a new environment does.
bool has_packages(const fs::path& prefix) {
  for (const fs::path& folder : list_directory(prefix / "lib")) {
    for (const InstalledDistribution& found :
         InstalledDistribution::find(folder / "site-packages", "*")) {
      if (!contains(Strings{"pip", "setuptools", "wheel", "packaging"}, found.name())) return true;
    }
  }
  return false;
}

// Whether jaxstack made it, and nothing has been added. The note alone does not tell, since one is
// also put into a user's environment; uv, venv and virtualenv each write another .gitignore.
bool is_empty_leftover(const fs::path& prefix) {
  const auto holds_only = [](const fs::path& folder, const Strings& patterns) {
    const std::vector<fs::path> entries = list_directory(folder);
    return std::all_of(entries.begin(), entries.end(), [&](const fs::path& entry) {
      return matches_any(patterns, entry.filename());
    });
  };
  const std::vector<fs::path> libraries = list_directory(prefix / "lib");
  return !load_note(prefix).path.empty() && read_file_if_present(prefix / ".gitignore") == "*\n" &&
         !has_packages(prefix) &&
         holds_only(prefix, {"bin", "include", "lib", "lib64", "pyvenv.cfg", ".gitignore", ".lock",
                             "CACHEDIR.TAG", ".jaxstack-published", "*jaxstack.json*"}) &&
         holds_only(prefix / "bin", {"python*", "pip*", "wheel", "[Aa]ctivate*", "deactivate*",
                                     "pydoc*", "*thon"}) &&
         std::all_of(libraries.begin(), libraries.end(), [&](const fs::path& folder) {
           return holds_only(
               folder / "site-packages",
               {"pip", "setuptools", "wheel", "packaging", "*.dist-info", "pkg_resources",
                "_distutils_hack", "distutils-precedence.pth", "_virtualenv.*", "__pycache__"});
         });
}

}  // namespace

std::optional<Python> Environment::find() const {
  if (!fs::exists(interpreter())) return std::nullopt;
  return Python::describe(workspace_.read_only_cache(), interpreter());
}

Python Environment::create(const Python& base) const {
  const std::string before = file_signature(prefix_ / "pyvenv.cfg");
  const auto held = lock();
  // Another workspace has made it meanwhile.
  if (file_signature(prefix_ / "pyvenv.cfg") != before)
    return Python::describe(workspace_.cache(runner_), interpreter());
  runner_.console().note(fmt::format("Creating {} with Python {}",
                                     relative_inside(prefix_, workspace_.root), base.version));
  // First, so that a run that is killed here is known for an attempt that did not finish.
  save_note(runner_, prefix_, {.path = prefix_, .creating = true});
  for (const fs::path& entry : list_directory(prefix_)) {
    if (!entry.filename().string().starts_with("jaxstack.json")) runner_.remove_all(entry);
  }
  installer().create_environment(base.executable);
  return runner_.obtain(Python{interpreter(), base.version, {}}, [&] {
    write_file(prefix_ / ".gitignore", "*\n");
    save_note(runner_, prefix_, {.path = prefix_});
    return Python::describe(workspace_.cache(runner_), interpreter());
  });
}

std::optional<Python> Environment::replacement_for(const Python& present) const {
  const AnswerCache cache = workspace_.cache(runner_);
  const SupportedPythons supported(workspace_);
  // Reading the specifiers takes longer than the rest of this.
  const std::string objection =
      supported.is_limited() ? cache
                                   .get("objection-to-python", {supported.key(), present.version},
                                        [&] { return supported.objection(present.version); })
                                   .get<std::string>()
                             : "";
  const Origin& origin = workspace_.settings.values.at("python.executable").origin;
  const bool is_named = origin.kind != Origin::Kind::built_in;
  if (objection.empty() &&
      (!is_named || Python::describe(cache, named_python(workspace_)).version == present.version))
    return std::nullopt;

  const std::string shown = relative_inside(prefix_, workspace_.root);
  const auto in_the_way = [](const std::string& problem, const std::string& version) {
    return usage_error(problem,
                       "remove that environment, or keep both with `jaxstack config --set "
                       "python.venv=.venv-" +
                           version + "`");
  };
  const bool may_go = is_empty_leftover(prefix_);
  if (!is_named && !may_go) {
    const Strings versions = supported.candidates();
    throw in_the_way(fmt::format("{} has Python {}, but {}", shown, present.version, objection),
                     versions.empty() ? "new" : versions.front());
  }
  Python base = choose_base_python(runner_, workspace_, supported);
  if (base.version == present.version) return std::nullopt;
  if (may_go) return base;
  throw in_the_way(fmt::format("{} asks for Python {}, but {} has {}", origin, base.version, shown,
                               present.version),
                   base.version);
}

Python Environment::ensure() const {
  const std::string shown = relative_inside(prefix_, workspace_.root);
  // Another workspace may be making it right now.
  const auto held =
      fs::exists(prefix_ / kLockName) && load_note(prefix_).creating ? lock() : nullptr;
  Note note = load_note(prefix_);
  // After a failed attempt, the user may have made the environment by hand.
  note.creating = note.creating && !has_packages(prefix_);
  if (note.creating || !fs::exists(interpreter())) {
    const std::vector<fs::path> entries = list_directory(prefix_);
    const bool unused = std::all_of(entries.begin(), entries.end(), [](const fs::path& entry) {
      return contains(entry.filename().string(), "jaxstack.json");
    });
    if (!note.creating && !unused) {
      throw Error(
          fmt::format("{} has no working bin/python", prefix_.string()),
          fmt::format("to have it made again, remove it: rm -r {}", shell_quote(prefix_.string())));
    }
    return create(choose_base_python(runner_, workspace_, SupportedPythons(workspace_)));
  }
  Python python = Python::describe(workspace_.cache(runner_), interpreter());
  if (const std::optional<Python> base = replacement_for(python)) {
    runner_.console().note(fmt::format("{} has Python {} and no packages, so it is made again",
                                       shown, python.version));
    return create(*base);
  }
  mend_after_move();
  return python;
}

std::shared_ptr<const std::optional<FileLock>> Environment::lock() const {
  // A second flock of one file would wait for this very process.
  static std::map<fs::path, std::weak_ptr<const std::optional<FileLock>>> held;
  std::shared_ptr<const std::optional<FileLock>> shared = held[prefix_].lock();
  if (!shared)
    held[prefix_] = shared =
        std::make_shared<std::optional<FileLock>>(runner_.lock(prefix_ / kLockName));
  return shared;
}

std::string Environment::earlier_place() const {
  const std::string noted = load_note(prefix_).path;
  std::error_code gone;
  return noted == prefix_ || fs::equivalent(noted, prefix_, gone) ? "" : noted;
}

void Environment::mend_after_move() const {
  const std::string shown = relative_inside(prefix_, workspace_.root);
  if (earlier_place().empty() ||
      runner_.skips("point the scripts of " + shown + " at its new place"))
    return;
  const auto held = lock();
  Note note = load_note(prefix_);
  runner_.console().note(
      fmt::format("{} has moved from {}; updating its scripts", shown, note.path));
  relocate(prefix_, std::exchange(note.path, prefix_));
  save_note(runner_, prefix_, note);
}

bool Environment::require(const std::string& owner, const Strings& requirements,
                          const RequireOptions& options) const {
  if (requirements.empty() && options.state.empty()) return false;
  const auto held = lock();
  Note note = load_note(prefix_);
  Strings noted = requirements;
  append(noted, options.held);
  if (!options.state.empty()) noted.push_back("# " + options.state);
  Strings installed;
  for (const auto& entry : note.requirements) append(installed, entry.second);
  const auto is_met = [&](const std::string& wanted) {
    return !options.again && contains(installed, wanted);
  };
  if (std::all_of(noted.begin(), noted.end(), is_met)) return false;

  runner_.console().note(fmt::format("Installing {}{}{}", join(requirements, " "),
                                     requirements.empty() || options.held.empty() ? "" : " and ",
                                     options.held.empty() ? "" : "what the published wheels need"));
  Strings arguments = requirements;
  if (options.keep_dependencies) arguments.emplace_back("--no-deps");
  const bool was_cut_short = note.installing == owner;
  if (!note.installing.empty() && !runner_.skips("remove what an unfinished install has left"))
    remove_half_installed(prefix_, find().value_or(Python()).site_packages);
  note.installing = owner;
  note.requirements.erase(owner);
  note.path = prefix_;
  save_note(runner_, prefix_, note);
  const bool reinstall = was_cut_short || options.replace;
  append(arguments, reinstall ? options.held_origins : options.held);
  installer().install_requirements(arguments, reinstall);
  note.installing.clear();
  note.requirements[owner] = noted;
  save_note(runner_, prefix_, note);
  return true;
}

bool Environment::has_editable(const std::string& owner) const {
  return contains(join(load_note(prefix_).requirements[owner], " "), "--editable=");
}

Variables Environment::variables() const {
  // PATH cannot hold a colon, and Python finds its environment through a link as well.
  const std::optional<fs::path> prefix =
      contains(prefix_.string(), ":") ? plain_name_for(prefix_) : prefix_;
  if (!prefix || contains(prefix->string(), ":")) {
    throw usage_error(fmt::format("PATH cannot hold {}, which has a colon", prefix_.string()),
                      "set `python.venv` to a folder without one");
  }
  return {{"VIRTUAL_ENV", *prefix},
          {"PATH", (*prefix / "bin").string() + ":" + runner_.variables().get("PATH")},
          {"PYTHONHOME", ""}};
}

}  // namespace jaxstack
