#include "tools/failure_advice.h"

#include <fstream>
#include <regex>

#include "tools/bazel_messages.h"
#include "util/json.h"

namespace jaxstack {
namespace {

constexpr const char* kFewerJobs =
    "lower `bazel.jobs`, or limit debug information with `debug.paths`; finished work is kept";

// A cure that holds whenever one of these phrases is among the errors.
struct KnownPhrase {
  Strings phrases;
  const char* cure;
};

std::string cure_by_phrase(const BuildFailure& failure, const std::vector<KnownPhrase>& known) {
  for (const KnownPhrase& each : known) {
    if (!failure.line_with(each.phrases).empty()) return each.cure;
  }
  return "";
}

std::string first_group(const std::string& line, const char* expression) {
  std::smatch match;
  return std::regex_search(line, match, std::regex(expression)) ? match.str(1) : "";
}

// "xla" for "xla+", and "llvm" for "+third_party+llvm".
std::string plain_repository_name(const BuildFailure& failure) {
  const Strings parts = split(failure.repository, "+~");
  return parts.empty() ? "a dependency" : parts.back();
}

std::string with_reason(const std::string& what, const BuildFailure& failure) {
  return failure.reason.empty() ? what : what + ": " + failure.reason;
}

// The real place of a path from the execution root, if the user may edit what is there.
std::optional<fs::path> editable_place(const std::string& path, const FailureSetting& setting) {
  if (path.empty() || path.starts_with("bazel-out/")) return std::nullopt;
  if (path.starts_with("external/") && setting.output_base.empty()) return std::nullopt;
  std::error_code ignored;
  const auto real = [&](const fs::path& each) { return fs::weakly_canonical(each, ignored); };
  const fs::path file =
      real((path.starts_with("external/") ? setting.output_base : setting.workspace) / path);
  if (!setting.output_base.empty() && lies_in(file, real(setting.output_base))) return std::nullopt;
  const auto holds = [&](const fs::path& folder) { return lies_in(file, real(folder)); };
  if (holds(setting.workspace) ||
      std::any_of(setting.checkouts.begin(), setting.checkouts.end(), holds))
    return file;
  return std::nullopt;
}

bool is_users_action(const BuildFailure& failure, const FailureSetting& setting) {
  return failure.repository.empty() || editable_place(failure.file, setting) ||
         editable_place("external/" + failure.repository, setting);
}

std::string how_to_edit(const FailureSetting& setting) {
  if (!setting.source) return "";
  return fmt::format("; to edit it, run `jaxstack develop --source {}=FOLDER`",
                     setting.source->name);
}

Error explain_checksum(const BuildFailure& failure, const FailureSetting& setting) {
  const std::string what = fmt::format(
      "the archive of {} does not have the checksum that is listed for it: it has {}",
      plain_repository_name(failure), first_group(failure.reason, R"(Checksum was (\S+))"));
  if (!setting.source || setting.source->commit.empty()) {
    return Error(
        what,
        "if its URL was changed, change its `sha256` or `integrity` too. Otherwise a proxy "
        "or a mirror has served other bytes: get the file elsewhere, and add "
        "--distdir=ITS_FOLDER to `bazel.options`");
  }
  return Error(what,
               fmt::format("if the pin in {} was moved by hand, `jaxstack pin {} {}` writes "
                           "its checksum. If not, find out why the archive has changed",
                           setting.source->pin_file, setting.source->name, setting.source->commit));
}

Error explain_patch(const BuildFailure& failure, const FailureSetting& setting) {
  const std::string what =
      with_reason("a carried patch does not apply to " + plain_repository_name(failure), failure);
  if (contains(failure.reason, "BUILD file not found"))
    return Error(what, "add an empty BUILD.bazel to the folder that the patch's label names");
  if (!setting.source || setting.source->pin_file.empty()) {
    return Error(what,
                 "rework the patch for the version that is fetched, or take it off its rule's "
                 "list. If a checkout of yours lists it, `jaxstack status` says if that is off its "
                 "pin");
  }
  return Error(what, fmt::format("rework it, or take it off the list in {}; `jaxstack patches "
                                 "status --check {}` tries each on the pin",
                                 setting.source->pin_file, setting.source->name));
}

// The kernel says "No such file" of a program that is there, if its interpreter is not.
std::string cure_for_absent_program(const BuildFailure& failure, const FailureSetting& setting) {
  const std::string line = failure.line_with({"execvp("});
  const std::string name = first_group(line, R"(execvp\(([^,]+),)");
  if (!contains(name, "/") || !contains(line, "No such file")) return "";
  const fs::path program =
      (name.starts_with("external/") ? setting.output_base : setting.workspace) / name;
  std::ifstream file(program);
  if (!file)
    return fmt::format(
        "{} is gone; if the compiler has moved, name it with `compiler.clang`, or run `bazel clean "
        "--expunge`",
        name);
  std::string start(200, '\0');
  file.read(start.data(), std::ssize(start));
  if (!start.starts_with("#!"))
    return name + " is there, but this system lacks the loader that it asks for";
  return fmt::format("{} is there, but its interpreter is not; install {}", name,
                     split(start.substr(2), " \t\n").at(0));
}

// For what this machine lacks or forbids, at whichever step that shows.
std::string cure_for_machine(const BuildFailure& failure) {
  return cure_by_phrase(
      failure,
      {{{"symlinks in TMPDIR"}, "create the folder that TMPDIR names, or unset it"},
       {{"\"mount(", "\"remount(", "\"clone\": ", "\"pivot_root"},
        "Bazel's sandbox cannot be set up here. Unset TMPDIR if the message names it; otherwise "
        "add --spawn_strategy=processwrapper-sandbox to `bazel.options`"},
       {{"(Permission denied)", "(Operation not permitted)", "(Read-only file system)",
         "(Device or resource busy)", "(Stale file handle)"},
        "Bazel may not use that file, so check its owner and mode. If it is on a network file "
        "system, add --output_user_root=LOCAL_FOLDER to `bazel.startup_options`"},
       {{"No module named "},
        "the Python that this step runs lacks that module. Install it there, or if the build has "
        "a Python of its own, add it to the rule's `deps`"}});
}

// Some repositories download nothing, and only look at this machine.
std::string cure_for_configuration(const std::string& name) {
  if (contains(name, "rocm"))
    return "`rocm.path` and `rocm.targets` say what it looks at; `jaxstack doctor` checks that "
           "ROCm";
  if (matches_any({"*cuda*", "*cudnn*", "*nccl*"}, name))
    return "`cuda.version`, `cuda.capabilities` and `compiler.clang` say what it looks for";
  if (matches_any({"local_config_cc*", "local_compiler"}, name))
    return "install a C++ compiler, or name one with `jaxstack config --set compiler.clang=PATH`";
  if (matches_any({"*python*", "pypi*"}, name)) {
    return "it sets up the build's Python, so `python.executable` must have its headers and be a "
           "version that the checkout has requirements for, and pip must reach its index";
  }
  return "jaxstack knows no cure for this one; the messages above show the rule that failed";
}

Error explain_fetch(const BuildFailure& failure, const FailureSetting& setting) {
  BuildFailure alone = failure;
  alone.errors = failure.reason;
  std::string cure = cure_by_phrase(
      alone,
      {{{"PKIX", "SSLHandshake", "certificate verify failed", "valid certification path"},
        "Bazel's Java does not trust that server or proxy. Add "
        "--host_jvm_args=-Djavax.net.ssl.trustStore=FILE to `bazel.startup_options`, with a store "
        "that has its certificate, such as /etc/ssl/certs/java/cacerts"},
       {{"Unknown host", "UnknownHost", "Could not resolve host", "timed out", "Connection refused",
         "Connection reset", "is unreachable", "No route to host", "Unable to tunnel"},
        "check the network; behind a proxy, set HTTPS_PROXY. With none, put the archives into a "
        "folder, and add --distdir=FOLDER to `bazel.options`"},
       {{"returned 401", "returned 403"},
        "the server refuses this user; if it needs a login, put that into ~/.netrc"},
       {{"returned 429", "returned 50", "Premature EOF", "Bytes read"},
        "the server is busy or broke off; run the command again, which keeps finished downloads"},
       {{"download is disabled"},
        "take --experimental_repository_disable_download out of the options, or add "
        "--distdir=FOLDER with that archive"}});
  const std::string where = setting.source && !setting.source->pin_file.empty()
                                ? setting.source->pin_file
                                : "the rule that declares it";
  if (cure.empty() && contains(failure.reason, "was given, but not found in the archive"))
    cure = "correct `strip_prefix` in " + where;
  if (cure.empty() && !alone.line_with({"Error downloading", "not our ref", "remote ref"}).empty())
    cure =
        fmt::format("correct the URL or the commit in {}; a commit must have been pushed", where);
  const std::string name = plain_repository_name(failure);
  if (!cure.empty()) return Error(with_reason("Bazel cannot fetch " + name, failure), cure);
  cure = cure_for_absent_program(alone, setting);
  if (cure.empty()) cure = cure_for_machine(alone);
  return Error(with_reason("Bazel cannot set up the repository " + name, failure),
               cure.empty() ? cure_for_configuration(name) : cure);
}

Error explain_analysis(const BuildFailure& failure, const FailureSetting& setting) {
  std::string cure = cure_by_phrase(
      failure,
      {{{"parse the MODULE.bazel.lock"},
        "MODULE.bazel.lock is damaged, as by a merge; take a whole copy from git, or delete it"},
       {{"MODULE.bazel.lock"}, "run `bazel mod deps --lockfile_mode=update` there"},
       {{"could not be resolved: "},
        "nothing declares that repository; correct its name, or add it to MODULE.bazel or "
        "WORKSPACE. If a dependency asks for it, use the pins and the Bazel that the stack came "
        "with"},
       {{"No matching toolchains"},
        "no toolchain fits the platform and the options; `jaxstack config` shows them, and "
        "--toolchain_resolution_debug=.* in `bazel.options` shows why each is refused"}});
  if (const std::string made = first_group(failure.reason, R"((local_config_\w+)/)");
      cure.empty() && !made.empty()) {
    cure = fmt::format(
        "unless a label is misspelt, {} has found less on this machine than the build needs: {}",
        made, cure_for_configuration(made));
  }
  if (cure.empty()) {
    const auto file = editable_place(failure.file, setting);
    const std::string shown = file ? relative_inside(*file, fs::current_path()) : "";
    const bool is_fetched =
        !file && (lies_in(failure.file, setting.output_base) || !is_users_action(failure, setting));
    cure = file         ? "correct " + shown
           : is_fetched ? "that file is a dependency's, so the dependency does not fit this Bazel "
                          "or the others' versions. Use the Bazel of .bazelversion, and the pins "
                          "that the stack came with"
                        : "correct the label or the BUILD file that it names";
    if (!setting.checkouts.empty())
      cure += ". After a pull, a checkout may not fit the others; `jaxstack status` says so";
  }
  return Error(with_reason("Bazel's analysis failed, before anything was compiled", failure), cure);
}

// For what is wrong with the tools, whoever's file they were given.
std::string cure_for_tools(const BuildFailure& failure, const FailureSetting& setting) {
  if (std::string cure = cure_for_absent_program(failure, setting); !cure.empty()) return cure;
  if (std::string cure = cure_for_machine(failure); !cure.empty()) return cure;
  return cure_by_phrase(
      failure,
      {{{"internal compiler error", "PLEASE submit a bug report"},
        "the compiler itself crashed; name another with `compiler.clang`"},
       {{"version `GLIBC_"},
        "that program needs a newer glibc than this system's; build in a container with `jaxstack "
        "docker`, or if it is the compiler, name one of this system with `compiler.clang`"},
       {{"version `GLIBCXX_", "version `CXXABI_"},
        "that program finds an older libstdc++ than it was built for; add "
        "--action_env=LD_LIBRARY_PATH=FOLDER and --host_action_env=LD_LIBRARY_PATH=FOLDER to "
        "`bazel.options`, with the folder of the compiler's own"},
       {{"error while loading shared libraries"},
        "install that library, or add --action_env=LD_LIBRARY_PATH=FOLDER and "
        "--host_action_env=LD_LIBRARY_PATH=FOLDER to `bazel.options`; actions do not get your "
        "shell's"},
       {{"command not found", "env: '", "env: \xe2\x80\x98", "execvp(", "execvp:"},
        "install that program. If it is there, add --action_env=PATH and --host_action_env=PATH to "
        "`bazel.options`, since actions may not get your shell's"},
       {{"invalid target ID", "unsupported HIP gpu architecture"},
        "this ROCm does not know that GPU; take it out of `rocm.targets`, or name a newer ROCm in "
        "`rocm.path`"},
       {{"nsupported gpu architecture", "unsupported CUDA gpu architecture",
         "is not defined for option 'gpu-name'"},
        "the compiler or this CUDA does not know that GPU; take it out of `cuda.capabilities`, or "
        "change `cuda.version` or `compiler.clang`"},
       {{"Error: no such instruction", "Error: unsupported instruction"},
        "the assembler is older than the compiler; install newer binutils, or name a Clang, which "
        "has its own, with `compiler.clang`"},
       {{"invalid linker name", "cannot find 'ld'", "cannot find \xe2\x80\x98ld"},
        "install the linker that -fuse-ld names, such as lld"},
       {{"error: unrecognized command", "error: unknown argument", "error: unsupported option",
         "error: unknown warning option", "error: unknown target CPU", "error: bad value"},
        "this compiler does not know that flag. If it is yours, take it out of `bazel.options`; "
        "otherwise name a Clang, or a newer one, with `compiler.clang`"}});
}

// The header that declares a name which older C++ libraries brought along with others.
std::string forgotten_header(const std::string& reason) {
  if (!matches_any({"*not name a type*", "*not*declared*", "*unknown type name*", "*undeclared*",
                    "*not a member of*", "*no type named*", "*no member named*"},
                   reason))
    return "";
  for (const auto& [expression, header] :
       {std::pair{R"(\b(u?int(8|16|32|64|ptr|max)_t|U?INT\d+_MAX)\b)", "cstdint"},
        {R"(\b(numeric_limits)\b)", "limits"},
        {R"(\b(runtime_error|out_of_range|invalid_argument)\b)", "stdexcept"},
        {R"(\b(memcpy|memset|strlen|strcmp)\b)", "cstring"}}) {
    if (!first_group(reason.substr(0, reason.find("did you mean")), expression).empty())
      return header;
  }
  return "";
}

// Flags for one repository's files leave every other object as it is.
std::string cure_for_dependency(const BuildFailure& failure) {
  const std::string source = first_group(failure.step, R"(Compiling (\S+))");
  const std::string extension = fs::path(source).extension();
  const std::string warning =
      first_group(failure.reason, R"(\[(?:-Werror[=,])?(?:-W)?([a-z][\w+-]+)=?\]$)");
  const std::string header = extension == ".c" ? "" : forgotten_header(failure.reason);
  if (header.empty() && warning.empty())
    return "jaxstack does not know why. Look for what differs from upstream's build: the compiler "
           "(`compiler.clang`), your flags, or another copy of its headers, as in "
           "/usr/local/include or CPATH";
  const std::string option =
      fmt::format("per_file_copt=external/{}/.*{}@{}", replace_all(failure.repository, "+", "."),
                  header.empty() || extension.empty() ? "" : "[.]" + extension.substr(1),
                  header.empty() ? "-Wno-error=" + warning : "-include," + header);
  return fmt::format("{}: add --{}{} to `bazel.options`",
                     header.empty() ? "this compiler makes an error of a warning"
                                    : fmt::format("it lacks #include <{}>", header),
                     contains(failure.step, "[for tool]") ? "host_" : "", option);
}

Error explain_compile(const BuildFailure& failure, const FailureSetting& setting) {
  const bool is_own = is_users_action(failure, setting);
  std::string what =
      with_reason(is_own ? failure.step + " failed"
                         : fmt::format("{} failed in {}, a dependency that Bazel fetches",
                                       failure.step, plain_repository_name(failure)),
                  failure);
  std::string cure = cure_for_tools(failure, setting);
  if (cure.empty() &&
      !first_group(
           failure.reason,
           R"(fatal error: '?(cstddef|cstdint|cstdlib|cstdio|cstring|cmath|cassert|string|vector|memory|algorithm|utility|atomic|limits|type_traits|new|iostream)(' file not found|: No such))")
           .empty()) {
    cure =
        "the compiler finds no C++ library. Clang takes that of the newest GCC, which `clang -v` "
        "names as selected; install its libstdc++-N-dev";
  }
  if (cure.empty() &&
      !failure.line_with({"undeclared inclusion", "absolute path inclusion"}).empty()) {
    what = failure.step + " read a header that Bazel was not told of";
    cure =
        failure.line_with({"  '/"}).empty()
            ? "add the header to `hdrs` or `srcs`, or its library to `deps`"
            : "Bazel's list of the compiler's own folders lacks it. If the compiler has changed, "
              "run `bazel clean --expunge`; if it is reached through a link or a wrapper, give "
              "`compiler.clang` its real path";
  }
  if (!cure.empty()) return Error(what, cure);
  if (!is_own) return Error(what, cure_for_dependency(failure) + how_to_edit(setting));
  const auto file = editable_place(failure.file, setting);
  return Error(what, file ? fmt::format("mend {}, then run the command again",
                                        relative_inside(*file, fs::current_path()))
                          : "mend what the compiler reports above, then run the command again");
}

Error explain_link(const BuildFailure& failure, const FailureSetting& setting) {
  std::string cure = cure_for_tools(failure, setting);
  if (cure.empty()) {
    cure = cure_by_phrase(
        failure,
        {{{"find -lstdc++", "find library -lstdc++"},
          "install libstdc++-N-dev for the GCC that `clang -v` names as selected"},
         {{"cannot find -l", "unable to find library"},
          "install that library's development package, or add --linkopt=-LFOLDER to "
          "`bazel.options`"},
         {{"recompile with -fPIC"}, "build the object or the archive that it names with -fPIC"},
         {{"relocation truncated to fit", "out of range:", "relocation overflow"},
          "the library is too large; limit debug information with `debug.paths`, or build for "
          "fewer GPU targets"},
         {{"undefined reference", "undefined symbol", "undefined hidden symbol"},
          "define that symbol, or add the library that does to the target's `deps`"},
         {{"multiple definition", "duplicate symbol"},
          "keep one definition; one in a header must be `inline`"}});
  }
  return Error(
      with_reason(failure.step + " failed", failure),
      cure.empty() ? "jaxstack knows no cure for this one; see the linker's words above" : cure);
}

Error explain_full_disk(const BuildFailure& failure, const FailureSetting& setting) {
  const bool is_temporary =
      contains(failure.reason, " /tmp/") && !contains(failure.reason, setting.output_base.string());
  return Error(with_reason("a disk is full", failure),
               is_temporary
                   ? "free room in /tmp, or put TMPDIR=FOLDER into `bazel.env`"
                   : fmt::format("free room on the disk of {}; finished work is kept. To build "
                                 "afresh on another, add --output_user_root=FOLDER to "
                                 "`bazel.startup_options`",
                                 setting.output_base.empty() ? "Bazel's output base"
                                                             : setting.output_base.string()));
}

Error explain_kind(const BuildFailure& failure, const FailureSetting& setting) {
  using Kind = BuildFailure::Kind;
  const std::string victim = failure.step.empty() ? "Bazel's server" : failure.step;
  switch (failure.kind) {
    case Kind::interrupted:
      return Error("Bazel was interrupted", "", Exit::interrupted);
    case Kind::command_line:
      return usage_error(with_reason("Bazel refused its command line", failure),
                         "correct that option, or take it out. `jaxstack config` shows where "
                         "jaxstack's are set; any other is in an rc file");
    case Kind::full_disk:
      return explain_full_disk(failure, setting);
    case Kind::java_heap:
      return Error("Bazel's server ran out of memory in its Java heap",
                   "add --host_jvm_args=-Xmx8g, or more, to `bazel.startup_options`");
    case Kind::no_memory:
      return Error(with_reason(victim + " was stopped for lack of memory", failure), kFewerJobs);
    case Kind::killed:
      return Error(victim + " was killed, and the kernel has counted no kill for memory",
                   "run the command again. If a scheduler or a daemon such as earlyoom watches "
                   "memory here, lower `bazel.jobs`");
    case Kind::process_limit:
      return Error(with_reason("Bazel reached a limit on threads or open files", failure),
                   "lower `bazel.jobs`, or raise `ulimit -u` and `ulimit -n`, or the container's "
                   "--pids-limit, and run `bazel shutdown`");
    case Kind::server_crash:
      return Error(with_reason("Bazel's server crashed", failure),
                   "run the command again; if it recurs, report the trace above to Bazel");
    case Kind::remote_service:
      return Error(with_reason("Bazel cannot use its remote service", failure),
                   "check `bazel.remote_executor`, `bazel.remote_cache` and the login for them");
    case Kind::checksum:
      return explain_checksum(failure, setting);
    case Kind::patch:
      return explain_patch(failure, setting);
    case Kind::fetch:
      return explain_fetch(failure, setting);
    case Kind::analysis:
      return explain_analysis(failure, setting);
    case Kind::compile:
      return explain_compile(failure, setting);
    case Kind::link:
      return explain_link(failure, setting);
    case Kind::action: {
      const std::string cure = cure_for_tools(failure, setting);
      return Error(
          with_reason(failure.step + " failed", failure),
          cure.empty() ? "jaxstack knows no cure for this one; its output is above" : cure);
    }
    case Kind::unknown:
      break;
  }
  if (const std::string cure = cure_for_machine(failure); !cure.empty())
    return Error(with_reason("Bazel failed", failure), cure);
  return Error(with_reason(fmt::format("Bazel failed with status {}, and the cause is unknown to "
                                       "jaxstack",
                                       failure.status),
                           failure),
               "see its messages above; -v shows the command, to run by itself");
}

}  // namespace

Error explain_failure(const BuildFailure& failure, const FailureSetting& setting) {
  const Error error = explain_kind(failure, setting);
  const std::string what = with_real_locations(
      error.what(), {setting.workspace, setting.output_base, fs::current_path()});
  // A tool's words may be in any encoding, or cut inside a character.
  return Error(Json::parse(to_line(what)).get<std::string>(), error.hint(), error.status());
}

}  // namespace jaxstack
