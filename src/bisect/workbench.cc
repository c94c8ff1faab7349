#include "bisect/workbench.h"

#include <set>

#include "install/base_python.h"
#include "install/requirements.h"
#include "loop/build.h"
#include "loop/prepare.h"
#include "loop/refresh.h"
#include "loop/status.h"
#include "sources/patches.h"
#include "tools/git.h"
#include "util/embedded.h"
#include "util/hash.h"
#include "util/timings.h"
#include "wheel/installed.h"
#include "wheel/wheel_file.h"

namespace jaxstack {
namespace {

// The user's hooks are for the user's checkouts.
Command hookless(const Runner& runner, const fs::path& folder, const Strings& arguments) {
  Strings all = {"-c", "core.hooksPath=/dev/null"};
  append(all, arguments);
  return Git(runner, folder).command(all);
}

// One for all steps, since each commit might choose another.
fs::path python_for_steps(const Runner& runner, const Workspace& workspace) {
  const std::optional<Python> own = Environment(runner, workspace).find();
  return own ? own->executable
             : choose_base_python(runner, workspace, SupportedPythons(workspace)).executable;
}

}  // namespace

Workbench::Workbench(const Runner& runner, const Workspace& workspace,
                     const BisectedCheckouts& checkouts, StepPlan plan,
                     const std::vector<Point>& ends)
    : runner_(runner),
      workspace_(workspace),
      checkouts_(checkouts),
      plan_(std::move(plan)),
      folder_(user_cache_folder() / "bisect" / sha256(workspace.root.string()).substr(0, 12)),
      python_(python_for_steps(runner, workspace)),
      user_rc_(read_file_if_present(workspace.bazel_workspace() / ".bazelrc.user")),
      environment_(folder_ / "venv") {
  fs::remove_all(folder_ / "untracked");
  add_trees();
  const std::vector<fs::path> named = named_paths();
  for (const auto& [name, tree] : trees_) {
    Strings commits;
    for (const Point& end : ends) commits.push_back(Revision::parse(end.at(name)).commit);
    std::vector<fs::path> own = named;
    // One checkout may lie inside another.
    std::erase_if(own, [&, &folder = tree.folder](const fs::path& path) {
      return relative_inside(counterpart(path), folder).starts_with('/');
    });
    UntrackedFiles files(runner, tree.checkout, commits, own);
    files.keep_in(folder_ / "untracked" / tree.top.filename());
    untracked_.emplace(name, std::move(files));
  }
}

// A source may get its checkout only when the search reaches a move of its pin.
void Workbench::add_trees() {
  for (const auto& [name, checkout] : checkouts_.paths()) {
    if (trees_.contains(name)) continue;
    const fs::path top = folder_ / "sources" / normalize_name(name);
    trees_[name] = {checkout, top, resolve_path(top, checkouts_.git(name).prefix() + ".")};
  }
}

std::vector<fs::path> Workbench::named_paths() const {
  std::vector<fs::path> paths;
  for (const std::string& word : plan_.argv) {
    const fs::path path = NamedPath::in(word, &word == plan_.argv.data()).path;
    if (!path.empty()) paths.push_back(resolve_path(fs::current_path(), path));
  }
  return paths;
}

std::string Workbench::digest() const {
  Json all = {plan_.wheels, plan_.requirements, fs::weakly_canonical(python_),
              user_rc_.value_or("")};
  for (const auto& entry : untracked_) all.push_back(entry.second.digest());
  for (const auto& [key, setting] : workspace_.settings.values) {
    // How fast a step is built does not change it, and detection may come between two runs.
    if (!setting.origin.is_default() && setting.origin.kind != Origin::Kind::detected &&
        !matches_any({"bazel.jobs", "bazel.remote_*", "hot.*", "saved.*"}, key))
      all.push_back({key, setting.as_typed(key)});
  }
  return sha256(to_line(all));
}

Strings Workbench::wheels() const {
  Strings names;
  for (const WheelRecipe& wheel : current_->recipe.wheels) {
    if (wheel.is_default || contains(plan_.wheels, wheel.name)) names.push_back(wheel.name);
  }
  return names;
}

Strings Workbench::built_modules() const {
  Strings names;
  for (const std::string& wheel : wheels()) {
    if (const std::optional<Receipt> receipt = Receipts(*current_).load(wheel))
      append(names, keys_of(top_level_modules(keys_of(receipt->files))));
  }
  return names;
}

Strings Workbench::modules() const {
  const std::string& front = current_->recipe.editable.module;
  return front.empty() ? built_modules() : Strings{front};
}

Strings Workbench::extra_requirements(const Strings& held) const {
  const bool runs_tests = std::any_of(plan_.argv.begin(), plan_.argv.end(), [](const auto& word) {
    return matches_any(
        {"pytest", "*/pytest", "pytest *", "* pytest", "* pytest *", "*tests/*_test.py*"}, word);
  });
  Strings all = runs_tests ? current_->recipe.test_requirements : Strings();
  append(all, plan_.requirements);
  for (const std::string& pin : held) {
    std::erase_if(
        all, [&](const auto& each) { return requirement_name(each) == requirement_name(pin); });
    all.push_back(pin);
  }
  return all;
}

void Workbench::check_out(const Tree& tree, const std::string& commit) const {
  const std::string failure =
      fmt::format("cannot check out {} of {}", commit, tree.checkout.string());
  const auto repository = [&](const fs::path& folder) {
    return fs::weakly_canonical(resolve_path(
        folder, trim(Git(runner_, folder).query({"rev-parse", "--git-common-dir"}).out)));
  };
  // A lock is what a killed git leaves.
  const bool is_usable =
      fs::exists(tree.top / ".git") && repository(tree.top) == repository(tree.checkout) &&
      runner_
          .query(
              hookless(runner_, tree.top, {"checkout", "--quiet", "--force", "--detach", commit}))
          .ok();
  if (!is_usable) {
    fs::remove_all(tree.top);
    runner_.run_or_throw(
        hookless(runner_, tree.checkout,
                 {"worktree", "add", "--force", "--force", "--detach", tree.top, commit}),
        failure);
  }
  // Ignored files go too: what the last command left, and bytecode, which Python would take for
  // that of a file of the same size and second. Only what jaxstack and Bazel check themselves
  // stays.
  Strings clean = {"clean", "--quiet", "--force", "-d", "-x"};
  for (const char* kept :
       {".jaxstack", kAspectFolder, "bazel-*", ".jax_configure.bazelrc", "MODULE.bazel.lock"})
    append(clean, {"--exclude", kept});
  runner_.run_or_throw(hookless(runner_, tree.top, clean), failure);
}

// The path in the worktrees for one in a checkout; any other path stays.
fs::path Workbench::counterpart(const fs::path& path) const {
  if (const std::string below = relative_inside(path, workspace_.settings.venv);
      !below.starts_with('/'))
    return resolve_path(folder_ / "venv", "./" + below);
  fs::path best = path;
  std::size_t shortest = std::string::npos;
  for (const auto& entry : trees_) {
    const std::string below = relative_inside(path, entry.second.checkout);
    if (below.starts_with('/') || below.size() >= shortest) continue;
    shortest = below.size();
    best = resolve_path(entry.second.folder, "./" + below);
  }
  return best;
}

SettingValues Workbench::settings(const Point& point) const {
  const Origin origin = {Origin::Kind::command, "`jaxstack bisect`"};
  SettingValues values;
  for (const auto& [key, setting] : workspace_.settings.values) {
    const bool is_path = key.starts_with("sources.") && key.ends_with(".path");
    if (setting.origin.is_default() && !is_path) continue;
    Setting& copy = values[key] = {setting.value, origin};
    const std::string* text = std::get_if<std::string>(&setting.value);
    if (!(is_path || key == "stack") || !text->starts_with('/')) continue;
    // A source outside git is used where it is, and one that was never cloned is pinned.
    const fs::path twin = counterpart(*text);
    copy.value = fs::exists(twin) ? twin.string() : fs::exists(*text) ? *text : "";
  }
  for (const auto& entry : point) {
    if (!untracked_.contains(entry.first))
      values["sources." + entry.first + ".path"] = {trees_.at(entry.first).folder.string(), origin};
  }
  values.try_emplace("python.executable", Setting{python_.string(), origin});
  values["python.venv"] = {(folder_ / "venv").string(), origin};
  values["saved.megabytes"] = {std::int64_t{0}, origin};
  return values;
}

bool Workbench::refresh(const File& log) const {
  const Console::Diversion diversion([&](std::string_view line) {
    log.write_at(log.size(), std::string(line) + "\n");
    runner_.console().transient(line);
  });
  bool is_built = true;
  try {
    // Read again, for what the last refresh has detected.
    const Workspace step = current_.value().with({});
    const Runner logged{Console(Verbosity::normal)};
    const RefreshReport report = jaxstack::refresh(logged, step, wheels(), Goal::refresh, {});
    for (const WheelOutcome& outcome : report.wheels) logged.done(outcome.describe(step));
  } catch (const Error& error) {
    throw_if_interrupted();
    Console::report(error);
    is_built = false;
  }
  runner_.console().transient("");
  return is_built;
}

std::string Workbench::build(const Point& point, const Strings& held, const File& log) {
  const auto note = [&](std::string_view line) {
    log.write_at(log.size(), std::string(line) + "\n");
  };
  add_trees();
  for (const auto& [name, commit] : point) {
    check_out(trees_.at(name), checkouts_.commit_of(name, Revision::parse(commit)));
    note(fmt::format("{} is at {}", name, commit));
  }
  const fs::path root = trees_.at(workspace_.recipe.name).folder;
  const SettingValues values = settings(point);
  try {
    if (!fs::is_directory(root) || Workspace::find_root(root) != root)
      return "this commit is no workspace";
    current_.emplace(Workspace::find(root, values));
    if (user_rc_) update_file(current_->bazel_workspace() / ".bazelrc.user", *user_rc_);
    for (const PatchSeries& series : PatchSeries::of(runner_, *current_)) {
      if (!point.contains(series.source().name)) continue;
      if (const Strings names = series.names_in(PatchState::conflicting); !names.empty())
        return "a carried patch conflicts: " + join(names, ", ");
      series.write(series.with_missing());
    }
    environment_.begin(*current_, wheels(), extra_requirements(held));
    if (!refresh(log) ||
        (environment_.discard_if_wheels_need_others(runner_, *current_) && !refresh(log)))
      return "the build fails";
    const Runner unheard(runner_.console().verbose() ? runner_.console()
                                                     : Console(Verbosity::quiet));
    environment_.finish(unheard, *current_);
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    note(error.what());
    const std::string line = split(error.what(), "\n").at(0);
    return line.substr(0, line.find_last_not_of(':') + 1);
  }
  if (has_lost_editable(runner_, *current_))
    return "a requirement has put a release in place of this " + current_->recipe.editable.module;
  set_up_witness();
  return bring_the_command_s_files();
}

// After the build, which must not see them. Returns which one the step lacks.
std::string Workbench::bring_the_command_s_files() const {
  for (const auto& [name, files] : untracked_) files.copy_into(trees_.at(name).folder);
  // Python's failure to open it would count as the fault.
  for (const fs::path& path : named_paths()) {
    if (matches_any({"*.py", "*.sh"}, path) && !fs::exists(counterpart(path)))
      return "this commit has no " + relative_inside(path, fs::current_path());
  }
  return "";
}

void Workbench::set_up_witness() const {
  Strings users = {workspace_.settings.venv};
  for (const auto& entry : untracked_) users.push_back(trees_.at(entry.first).checkout);
  Strings modules = built_modules();
  if (!editable_checkout(*current_).empty()) modules.push_back(current_->recipe.editable.module);
  // A step must run the one that it shows.
  if (packages().published.contains("jaxlib")) modules.emplace_back("jaxlib");
  const fs::path folder = folder_ / "witness";
  update_file(folder / "sitecustomize.py",
              embedded_folder("runtime/python").at("bisect_witness.py"));
  write_file(folder / "witness.json",
             to_line({{"step", folder_}, {"users", users}, {"modules", modules}}));
  fs::remove(folder / "foreign");
}

Command Workbench::start_run() const {
  const fs::path here = fs::current_path();
  const fs::path cwd = fs::is_directory(counterpart(here)) ? counterpart(here) : current_->root;
  // A path stays as it was typed wherever it then leads to the step's counterpart.
  const auto for_the_step = [&](const fs::path& typed) {
    const fs::path wanted = counterpart(resolve_path(here, typed));
    return resolve_path(cwd, typed) == wanted ? typed : wanted;
  };
  Strings words;
  for (const std::string& word : plan_.argv) {
    const NamedPath named = NamedPath::in(word, words.empty());
    words.push_back(named.path.empty()
                        ? word
                        : named.prefix + for_the_step(named.path).string() + named.suffix);
  }
  Command command = Build::installed(*current_).make_ready(runner_).command(words);
  command.cwd = cwd;
  for (const std::string name : {"PYTHONPATH", "PATH", "LD_LIBRARY_PATH"}) {
    Strings folders;
    if (name == "PYTHONPATH") folders.push_back(folder_ / "witness");
    for (const std::string& each :
         split(command.env.contains(name) ? command.env.at(name) : runner_.variables().get(name),
               ":"))
      folders.push_back(each.starts_with(folder_.string()) ? each : for_the_step(each).string());
    command.env[name] = join(folders, ":");
  }
  command.env["JAXSTACK_WITNESS"] = folder_ / "witness/sitecustomize.py";
  // A cached executable would hide a fault of the compiler, or of the Python that calls it. The id
  // reaches a cache whose folder the command itself names.
  const fs::path cache = folder_ / "compiled";
  fs::remove_all(cache);
  command.env["JAXSTACK_BUILD_ID"] = sha256(std::to_string(wall_clock())).substr(0, 16);
  if (!runner_.variables().get("JAX_COMPILATION_CACHE_DIR").empty())
    command.env["JAX_COMPILATION_CACHE_DIR"] = cache;
  if (!runner_.variables().get("PYTHONPYCACHEPREFIX").empty())
    command.env["PYTHONPYCACHEPREFIX"] = "";
  return command;
}

void Workbench::check_what_ran(const fs::path& log) const {
  const Strings lines = split(read_file_if_present(folder_ / "witness/foreign").value_or(""), "\n");
  if (const std::set<std::string> foreign(lines.begin(), lines.end()); !foreign.empty()) {
    throw Error(fmt::format("the command ran code that is not this step's: {}; see {}",
                            summarize({foreign.begin(), foreign.end()}), log.string()),
                "have it start `python` from PATH, and name no folder of your own checkout inside");
  }
  if (has_lost_editable(runner_, *current_)) {
    throw Error(fmt::format("the command put a release in place of the step's {}; see {}",
                            current_->recipe.editable.module, log.string()),
                "have it install nothing that needs another version");
  }
  // Stale is what the command's own files make it.
  for (const WheelStatus& status :
       read_status(runner_, *current_, {{ProgramStart::Kind::any_script}})) {
    if (status.state == State::current || status.state == State::stale ||
        status.state == State::shadowed)
      continue;
    throw Error(fmt::format("the command left {} {}: {}; see {}", status.wheel->name,
                            name_of(status.state), join(status.reasons, "; "), log.string()),
                "have it leave the built wheels in the environment as they are");
  }
}

// It would hold gigabytes for hours, for a folder that is gone. Its outputs stay.
void Workbench::stop_bazel() const {
  if (!current_ || (wheels().empty() && !fs::is_symlink(current_->bazel_workspace() / "bazel-out")))
    return;
  // By Bazel workspace, the option that names the server; none for that of a build that failed.
  std::map<fs::path, std::set<Strings>> servers;
  for (const WheelRecipe& wheel : current_->recipe.wheels) {
    const std::optional<Receipt> receipt = Receipts(*current_).load(wheel.name);
    const fs::path root = receipt ? receipt->provenance.execution_root : "";
    if (root.empty()) continue;
    servers[current_->bazel_workspace(wheel)].insert(
        {"--output_base=" + root.parent_path().parent_path().string()});
  }
  servers.try_emplace(current_->bazel_workspace(), std::set{Strings()});
  for (const auto& [folder, options] : servers) {
    BazelCommand shutdown = {};
    try {
      shutdown.program = find_bazel(runner_, *current_, folder);
    } catch (const Error&) {
      continue;  // Then the step has been skipped for that reason.
    }
    shutdown.workspace = folder;
    shutdown.verb = "shutdown";
    for (const Strings& option : options) {
      shutdown.startup_options = current_->settings.startup_options;
      append(shutdown.startup_options, option);
      runner_.clean_up(shutdown.command());
    }
  }
}

void Workbench::remove() const {
  stop_bazel();
  for (const auto& entry : trees_) {
    const Tree& tree = entry.second;
    if (fs::exists(tree.top))
      runner_.clean_up(
          hookless(runner_, tree.checkout, {"worktree", "remove", "--force", "--force", tree.top}));
  }
  fs::remove_all(folder_);
}

}  // namespace jaxstack
