#include "dist/container.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <set>

#include "dist/supervisor.h"
#include "tools/git.h"
#include "util/hash.h"
#include "util/scratch.h"
#include "util/secrets.h"
#include "util/shell.h"
#include "util/text.h"
#include "util/timings.h"

namespace jaxstack {
namespace {

// A worktree, a submodule or a clone with borrowed objects keeps part of itself elsewhere.
std::vector<fs::path> repository_folders(const Runner& runner, const fs::path& checkout) {
  const Git git(runner, checkout);
  std::vector<fs::path> folders;
  if (!git.tracks_folder()) return folders;
  for (const std::string& line :
       split(git.output({"rev-parse", "--show-toplevel", "--git-common-dir"}), "\n")) {
    folders.push_back(resolve_path(fs::canonical(checkout), line));
  }
  const fs::path objects = folders.back() / "objects";
  for (const std::string& line : read_lines(objects / "info/alternates")) {
    if (!line.starts_with('#')) folders.push_back(resolve_path(objects, line));
  }
  // A home folder under version control is nobody's source tree.
  if (lies_in(resolve_path("/", "~"), folders[0])) folders.clear();
  return folders;
}

constexpr const char* kToolsInside = "/opt/jaxstack";
constexpr const char* kWorkspaceLabel = "jaxstack.workspace=";

std::string short_hash(const std::string& text) { return sha256(text).substr(0, 8); }

// "demo-1a2b3c4d", fit for the name of a container or a folder.
std::string workspace_tag(const Workspace& workspace) {
  std::string name = lower(workspace.root.filename().string()).substr(0, 40);
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return fmt::format("{}-{}", name, short_hash(workspace.root));
}

// A release must never reuse objects from another compiler, so its place follows the image's
// content. Development keeps its cache across updates of an image.
HostOrContainer place_for(const ContainerImage& image, Purpose purpose) {
  if (purpose == Purpose::release)
    return {"release-" + short_hash(image.id.empty() ? image.name : image.id)};
  return {purpose == Purpose::testing ? "testing" : "dev-" + short_hash(image.name)};
}

// The same path as on the host, so that `~` in a setting holds. Images keep tools in /root.
fs::path home_inside() {
  const fs::path home = home_folder() ? resolve_path("/", "~") : "/";
  return home == "/root" || home.parent_path() == home ? "/home/jaxstack" : home;
}

std::string name_inside(const Inherited& variables) {
  const std::string user = variables.get("USER");
  return user.empty() || user.find_first_of(":\n") != std::string::npos ? "jaxstack" : user;
}

void copy_program(const fs::path& target) {
  const File program = File::open("/proc/self/exe");
  const std::string signature = file_signature("/proc/self/exe");
  const fs::path note = target.parent_path() / ".copied";
  if (read_file_if_present(note) == signature && fs::exists(target)) return;
  const fs::path staged = target.string() + ".tmp";
  File::create(staged, 0755).copy_from(program);
  fs::rename(staged, target);
  write_file(note, signature);
}

// The user's files that a container gets, with their places in its home. One that holds a secret is
// mounted, and any other copied, so that it may be changed there.
std::map<fs::path, fs::path> shared_settings_files() {
  return {{user_config_folder() / "config.toml", ".config/jaxstack/config.toml"},
          {resolve_path("/", "~/.gitconfig"), ".gitconfig"}};
}

bool holds_secret(const fs::path& file) {
  const std::string text = read_text(file);
  return hide_secrets(text) != text ||
         !find_secrets(split(replace_all(text, " = ", "="), "\t\r\n\",")).empty();
}

// By name only, so that a token in an index's URL reaches no argument list.
Strings passed_variables(const Inherited& variables) {
  static const Strings patterns = {
      "JAXSTACK_*",        "!JAXSTACK_PLACE",  "!JAXSTACK_DEV_*", "!JAXSTACK_CONTAINER_*",
      "*_VISIBLE_DEVICES", "!NVIDIA_*",        "PIP_*INDEX_URL",  "UV_*INDEX_URL",
      "UV_INDEX",          "UV_DEFAULT_INDEX", "HTTP*_PROXY",     "http*_proxy",
      "NO_PROXY",          "no_proxy",         "NO_COLOR",        "TERM",
      "THEROCK_BUILD"};
  Strings options;
  for (const auto& [name, value] : variables.all()) {
    // An index in a folder of the host is not there.
    if (matches_any(patterns, name) && !value.starts_with("file:"))
      options.push_back("--env=" + name);
  }
  return options;
}

// Removes a container whose client has ended before it.
class Removal {
 public:
  Removal(const ContainerEngine& engine, std::string name)
      : engine_(engine), name_(std::move(name)) {}
  Removal(const Removal&) = delete;
  Removal& operator=(const Removal&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only a malformed format string could throw.
  ~Removal() {
    if (!name_.empty()) engine_.runner().clean_up(engine_.command({"rm", "--force", name_}));
  }
  void cancel() { name_.clear(); }

 private:
  const ContainerEngine& engine_;
  std::string name_;
};

}  // namespace

Mounts workspace_mounts(const Runner& runner, const Workspace& workspace) {
  std::vector<fs::path> checkouts = {workspace.root};
  for (const auto& entry : workspace.settings.sources) checkouts.push_back(entry.second.path);
  if (const fs::path recipe = value_of<std::string>(workspace.settings.values, "stack");
      recipe.is_absolute()) {
    checkouts.push_back(recipe.parent_path());
  }
  std::set<fs::path> wanted;
  for (const fs::path& checkout : checkouts) {
    if (!fs::is_directory(checkout)) continue;
    std::vector<fs::path> folders = repository_folders(runner, checkout);
    folders.push_back(checkout);
    for (const fs::path& folder : folders) {
      if (fs::is_directory(folder)) wanted.insert({folder, fs::canonical(folder)});
    }
  }
  Mounts mounts;
  // In this order a folder comes before all that is in it.
  for (const fs::path& folder : wanted) {
    if (lies_in(resolve_path("/", "~"), folder)) {
      throw usage_error(
          fmt::format("{} holds the home folder, and a container needs one of its own",
                      folder.string()),
          "move the workspace or that source into a folder of its own");
    }
    const auto covers = [&](const auto& mount) { return lies_in(folder, mount.first); };
    if (std::none_of(mounts.begin(), mounts.end(), covers)) mounts[folder] = fs::canonical(folder);
  }
  return mounts;
}

std::string mount_option(const fs::path& source, const fs::path& target, bool read_only) {
  // Both engines read this as a line of CSV, where --volume would split at a colon.
  return fmt::format("--mount=type=bind,{},{}{}", csv_field("source=" + source.string()),
                     csv_field("target=" + target.string()), read_only ? ",readonly" : "");
}

Strings gpu_options(bool is_podman, bool is_rootless, const fs::path& system_root) {
  Strings options;
  const fs::path dev = system_root / "dev";
  if (fs::exists(dev / "kfd") && fs::exists(dev / "dri")) {
    options = {"--device=/dev/kfd", "--device=/dev/dri"};
    // By number: the image may lack the names, or give them other numbers.
    std::vector<fs::path> devices = list_directory(dev / "dri");
    devices.push_back(dev / "kfd");
    std::set<gid_t> groups;
    for (const fs::path& device : devices) {
      struct stat info {};
      if (stat(device.c_str(), &info) == 0 && !S_ISDIR(info.st_mode) && info.st_gid != 0)
        groups.insert(info.st_gid);
    }
    // In a user namespace those numbers mean other groups.
    if (is_podman && is_rootless) options.emplace_back("--group-add=keep-groups");
    for (const gid_t group : is_rootless ? std::set<gid_t>() : groups)
      options.push_back(fmt::format("--group-add={}", group));
  }
  if (fs::exists(dev / "nvidiactl")) {
    options.emplace_back(is_podman ? "--device=nvidia.com/gpu=all" : "--gpus=all");
  } else if (fs::exists(dev / "dxg")) {
    append(options,
           {"--device=/dev/dxg", mount_option("/usr/lib/wsl/lib", "/usr/lib/wsl/lib", true)});
  }
  return options;
}

Container::Container(const ContainerEngine& engine, const Workspace& workspace,
                     ContainerImage image, Purpose purpose)
    : engine_(engine),
      workspace_(workspace),
      image_(std::move(image)),
      purpose_(purpose),
      place_(place_for(image_, purpose)),
      mounts_(workspace_mounts(engine.runner(), workspace)),
      folder_(user_cache_folder() / "containers" / workspace_tag(workspace) / place_.name),
      home_(home_inside()) {
  engine.runner().perform([this] { prepare_folders(); });
}

void Container::prepare_folders() const {
  fs::create_directories(folder_ / "tools");
  const FileLock lock(folder_ / "lock", engine_.runner().console());
  if (getauxval(AT_BASE) != 0) {
    Console::warn(
        "this jaxstack is linked dynamically, so it starts only in an image that has its libraries",
        "install a release's wheel, or build it with JAXSTACK_STATIC=ON");
  }
  copy_program(folder_ / "tools/jaxstack");
  const fs::path home = folder_ / "home";
  fs::create_directories(home);
  // The engine would make these as root.
  for (const auto& mount : mounts_) {
    if (const fs::path below = relative_inside(mount.first, home_); below.is_relative())
      fs::create_directories(home / below);
  }
  if (needs_own_passwd()) write_passwd();
  if (!fs::exists(home / ".bazelrc")) {
    std::string text =
        "# The links in the workspace stay the host's.\nbuild "
        "--experimental_convenience_symlinks=ignore\n";
    // Builds for several Pythons take turns in one output folder.
    if (place_.is_release())
      text += "build " + shell_quote("--disk_cache=" + (home_ / ".cache/bazel-actions").string()) +
              "\n";
    write_file(home / ".bazelrc", text);
  }
  for (const auto& [source, target] : shared_settings_files()) {
    if (const auto content = read_file_if_present(source))
      update_file(home / target, holds_secret(source) ? "" : *content);
  }
}

// ssh refuses a user that the image lacks. podman adds one by itself.
bool Container::needs_own_passwd() const {
  return !engine_.is_podman() && !engine_.is_rootless() && getuid() != 0;
}

void Container::write_passwd() const {
  const fs::path note = folder_ / "passwd.image";
  if (read_file_if_present(note) == image_.id && fs::exists(folder_ / "passwd")) return;
  // The first line for an id counts, so this one also hides an image's user of the same number.
  const std::string own =
      fmt::format("{}:x:{}:{}::{}:/bin/sh\n", name_inside(engine_.runner().variables()), getuid(),
                  getgid(), home_.string());
  write_file(folder_ / "passwd", own + engine_
                                           .ask({"run", "--rm", "--network=none", "--entrypoint",
                                                 "cat", image_.name, "/etc/passwd"})
                                           .value_or("root:x:0:0::/root:/bin/sh\n"));
  write_file(note, image_.id);
}

Strings Container::creation_options(bool as_caller) const {
  Strings options = {"--entrypoint", std::string(kToolsInside) + "/jaxstack", "--stop-timeout=1",
                     mount_option(folder_ / "tools", kToolsInside, true)};
  if (as_caller) {
    // Root of a rootless Docker is the caller already.
    if (engine_.is_podman() && engine_.is_rootless()) options.emplace_back("--userns=keep-id");
    options.push_back(engine_.is_rootless() && !engine_.is_podman()
                          ? "--user=0:0"
                          : fmt::format("--user={}:{}", getuid(), getgid()));
    const std::string user = name_inside(engine_.runner().variables());
    append(options, {mount_option(folder_ / "home", home_), "--env=HOME=" + home_.string(),
                     "--env=USER=" + user});
    for (const auto& [source, target] : shared_settings_files()) {
      if (holds_secret(source))
        options.push_back(mount_option(fs::canonical(source), home_ / target, true));
    }
    if (needs_own_passwd())
      options.push_back(mount_option(folder_ / "passwd", "/etc/passwd", true));
  }
  for (const auto& [target, source] : mounts_) options.push_back(mount_option(source, target));
  // With --rbe, rocm-jax's build.py names its rc file by the path in upstream's container.
  if (contains(workspace_.settings.build_py_arguments, "--rbe") &&
      workspace_.bazel_workspace() != workspace_.root)
    options.push_back(mount_option(fs::canonical(workspace_.bazel_workspace()),
                                   "/" / workspace_.bazel_workspace().filename()));
  options.push_back(fmt::format("--env={}={}", HostOrContainer::kVariable, place_.name));
  // SELinux would otherwise have the user's own files relabelled or hidden.
  append(options, {"--shm-size=16g", "--security-opt=label=disable"});
  if (purpose_ != Purpose::release) {
    append(options, {"--cap-add=SYS_PTRACE", "--security-opt=seccomp=unconfined"});
    const Strings gpus = gpu_options(engine_.is_podman(), engine_.is_rootless());
    append(options, gpus);
    if (engine_.is_rootless() && !engine_.is_podman() && contains(gpus, "--device=/dev/kfd")) {
      Console::warn(
          "rootless Docker cannot pass on the groups that may open /dev/kfd, so the container may "
          "see no GPU",
          "use --engine podman, or open the GPU's devices to all users with a udev rule");
    }
  }
  append(options, workspace_.settings.container.options);
  // podman refuses a size for the host's own shared memory.
  if (contains(join(options, "="), "--ipc=host")) std::erase(options, "--shm-size=16g");
  return options;
}

Strings Container::call_options(const Call& call) const {
  const fs::path here = fs::current_path();
  const bool is_mounted = std::any_of(mounts_.begin(), mounts_.end(), [&](const auto& mount) {
    return lies_in(here, mount.first);
  });
  Strings options = {"--workdir", !call.cwd.empty() ? call.cwd
                                  : is_mounted      ? here
                                                    : workspace_.root};
  if (call.attached) options.emplace_back("--interactive");
  // A terminal would merge the two output streams.
  if (call.attached && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0)
    options.emplace_back("--tty");
  append(options, passed_variables(engine_.runner().variables()));
  append(options, call.options);
  return options;
}

int Container::supervised(Strings arguments, const Call& call) const {
  const Runner& runner = engine_.runner();
  std::optional<ScratchFolder> scratch;
  std::optional<FileLock> leash;
  runner.perform([&] {
    fs::permissions(scratch.emplace(folder_ / "tools").path(), fs::perms(0755));
    leash.emplace(scratch->path() / "leash", runner.console());
  });
  append(arguments,
         {kSuperviseFlag, scratch ? kToolsInside / scratch->path().filename() / "leash" : "-"});
  append(arguments, call.argv);
  Command command = engine_.command(arguments);
  command.out = call.out;
  return call.attached ? runner.attach(command) : runner.run(command);
}

int Container::run(const Call& call) const {
  const std::string name = fmt::format("jaxstack-{}-{}", workspace_tag(workspace_),
                                       short_hash(fmt::format("{} {}", getpid(), wall_clock())));
  Strings arguments = {"run", "--name", name};
  if (!call.keep) arguments.emplace_back("--rm");
  append(arguments, creation_options(call.as_caller));
  append(arguments, call_options(call));
  arguments.push_back(image_.name);
  Removal removal(engine_, name);
  const int status = supervised(arguments, call);
  // Statuses from 125 up may be the engine's own.
  if (call.keep || status < 125) removal.cancel();
  if (call.keep) engine_.runner().console().note("Kept the container " + name);
  return status;
}

void Container::start_lasting(const std::string& name, const Strings& options) const {
  const Runner& runner = engine_.runner();
  const auto lock = runner.lock(folder_ / "lock");
  const std::string hint = "see `container.options`; `jaxstack docker --remove` starts afresh";
  if (const auto running =
          engine_.ask({"container", "inspect", "--format", "{{.State.Running}}", name})) {
    if (trim(*running) != "true")
      runner.run_or_throw(engine_.command({"start", name}), "cannot start the container " + name,
                          hint);
    return;
  }
  // What the user installed in an earlier one is theirs to throw away.
  if (const Strings earlier = lasting(engine_, workspace_); !earlier.empty()) {
    runner.console().note(
        fmt::format("The image, the sources or the options differ from those of {}, which is kept; "
                    "`jaxstack docker --remove` removes all",
                    summarize(earlier)));
  }
  Strings arguments = {"run", "--detach", "--name",
                       name,  "--label",  kWorkspaceLabel + workspace_tag(workspace_)};
  append(arguments, options);
  append(arguments, {image_.name, kSuperviseFlag});
  Removal removal(engine_, name);
  runner.run_or_throw(engine_.command(arguments), "cannot start a container of " + image_.name,
                      hint);
  removal.cancel();
  runner.done("Started the container " + name);
}

int Container::enter(const Call& call) const {
  const Strings options = creation_options(true);
  const std::string name = fmt::format("jaxstack-{}-{}", workspace_tag(workspace_),
                                       short_hash(image_.id + shell_join(options)));
  start_lasting(name, options);
  Strings arguments = {"exec"};
  append(arguments, call_options(call));
  append(arguments, {name, std::string(kToolsInside) + "/jaxstack"});
  return supervised(arguments, call);
}

Strings Container::lasting(const ContainerEngine& engine, const Workspace& workspace) {
  const std::string filter =
      fmt::format("--filter=label={}{}", kWorkspaceLabel, workspace_tag(workspace));
  return split(engine.ask({"ps", "--all", filter, "--format", "{{.Names}}"}).value_or(""), "\n");
}

ContainerEngine engine_of(const Runner& runner, const Workspace& workspace) {
  if (!HostOrContainer::of(runner.variables()).is_host()) {
    throw usage_error("this is already one of the workspace's containers",
                      "leave it, and run the command on the host");
  }
  return {runner, workspace.settings.container.engine, workspace.settings.container.build_options};
}

}  // namespace jaxstack
