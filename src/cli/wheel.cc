#include "cli/command.h"
#include "doctor/inventory.h"
#include "install/environment.h"
#include "tools/python.h"
#include "util/hints.h"
#include "wheel/audit.h"
#include "wheel/portability.h"
#include "wheel/repair.h"

namespace jaxstack {
namespace {

void show_field(std::string_view label, const std::string& value) {
  if (!value.empty()) Console::result(fmt::format("  {:<12} {}", label, value));
}

void show_verdict(const Verdict& verdict) {
  if (verdict.best_platform() != verdict.platform()) {
    show_field("", verdict.best_platform() + " with the GPU vendor's libraries left external");
  }
  if (!verdict.limits.empty()) show_field("limited by", verdict.limits[0].describe());
  std::map<std::string, Strings> by_kind;
  for (const auto& [name, library] : verdict.external) {
    by_kind[library.is_stray()       ? "stray"
            : library.vendor.empty() ? "excluded"
                                     : library.vendor]
        .push_back(name);
  }
  for (const auto& [kind, names] : by_kind)
    show_field("external", fmt::format("{}: {}", kind, join(names, ", ")));
  if (verdict.isa_level > 1) show_field("ISA level", fmt::format("x86-64-v{}", verdict.isa_level));
}

void show_search_paths(const WheelContents& wheel, std::int64_t tag, bool verbose) {
  const char* label = tag == DT_RPATH ? "RPATH" : "RUNPATH";
  Strings entries;
  for (const WheelBinary& binary : wheel.binaries) {
    const SearchPath& path = binary.linkage.search_path;
    if (path.tag != tag) continue;
    if (verbose) show_field(label, fmt::format("{}: {}", binary.path, path.value));
    append(entries, split(path.value, ":"));
  }
  // Bazel leaves hundreds of long entries, and the shortest say most.
  std::sort(entries.begin(), entries.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
  if (!verbose)
    show_field(label, summarize(entries) + (entries.size() > 3 ? " (-v lists all)" : ""));
}

// How the loader will find what the wheel leaves external.
void show_external_folders(const WheelContents& wheel, const Verdict& verdict) {
  std::map<Strings, Strings> by_folders;
  for (const auto& [name, library] : verdict.external)
    by_folders[search_folders(wheel, library)].push_back(name);
  for (const auto& [folders, names] : by_folders) {
    show_field("found in",
               fmt::format("{}{}{}", folders.empty() ? "" : summarize(folders) + ", or ",
                           "the system's folders",
                           by_folders.size() == 1 ? "" : ": " + summarize(names, 2)));
  }
}

std::string interface_version(int minor) { return minor == 0 ? "" : fmt::format("0.{}", minor); }

void show_interfaces(const WheelContents& wheel) {
  int ffi = 0;
  int pjrt = 0;
  for (const WheelBinary& binary : wheel.binaries) {
    ffi = std::max(ffi, binary.ffi_minor);
    pjrt = std::max(pjrt, binary.pjrt_minor);
  }
  show_field("FFI", interface_version(ffi));
  show_field("PJRT", interface_version(pjrt));
}

void show_audit(const WheelAudit& audit, bool verbose) {
  Console::result(Console::styled(Style::bold, audit.contents.file.string()));
  show_field("earns", audit.platform());
  if (audit.verdict) show_verdict(*audit.verdict);
  const std::set<std::string> targets = audit.gpu_targets();
  show_field("GPU targets", join({targets.begin(), targets.end()}, ", "));
  show_interfaces(audit.contents);
  if (audit.verdict) show_external_folders(audit.contents, *audit.verdict);
  for (const std::int64_t tag : {DT_RUNPATH, DT_RPATH})
    show_search_paths(audit.contents, tag, verbose);
  for (const std::string& problem : audit.problems) {
    Console::result(fmt::format("  {}      {}", Console::styled(Style::red, "problem"), problem));
  }
  for (const std::string& warning : audit.warnings) show_field("warning", warning);
  if (audit.problems.empty()) show_field("checked", "RECORD and the tags agree with the contents");
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json binary_json(const WheelBinary& binary) {
  const SearchPath& path = binary.linkage.search_path;
  return {{"path", binary.path},
          {"soname", text_or_null(binary.linkage.soname)},
          {"needed", binary.linkage.needed},
          {"runpath", split(path.tag == DT_RUNPATH ? path.value : "", ":")},
          {"rpath", split(path.tag == DT_RPATH ? path.value : "", ":")},
          {"gpu_targets", binary.gpu_targets},
          {"ffi_version", text_or_null(interface_version(binary.ffi_minor))},
          {"pjrt_version", text_or_null(interface_version(binary.pjrt_minor))}};
}

Json json_of_audit(const WheelAudit& audit) {
  const auto& [contents, verdict, problems, warnings] = audit;
  Json result = {{"file", contents.file},
                 {"distribution", contents.info.distribution},
                 {"version", contents.info.version},
                 {"tags", contents.name.tags()},
                 {"platform", audit.platform()},
                 {"best_platform", verdict ? verdict->best_platform() : audit.platform()},
                 {"limited_by", Json::array()},
                 {"external_libraries", Json::array()},
                 {"isa_level", nullptr},
                 {"gpu_targets", audit.gpu_targets()},
                 {"binaries", Json::array()},
                 {"warnings", warnings},
                 {"problems", problems}};
  for (const WheelBinary& binary : contents.binaries)
    result["binaries"].push_back(binary_json(binary));
  if (!verdict) return result;
  if (verdict->isa_level > 0) result["isa_level"] = verdict->isa_level;
  for (const Limit& limit : verdict->limits) {
    if (limit.glibc != verdict->glibc()) break;
    result["limited_by"].push_back(
        {{"file", limit.file}, {"needs", limit.what}, {"symbol", text_or_null(limit.symbol)}});
  }
  for (const auto& [name, library] : verdict->external) {
    result["external_libraries"].push_back({{"name", name},
                                            {"vendor", text_or_null(library.vendor)},
                                            {"excluded", library.excluded},
                                            {"needed_by", library.needed_by},
                                            {"folders", search_folders(contents, library)}});
  }
  return result;
}

std::vector<fs::path> named_wheel_files(const Invocation& call, const std::string& action) {
  const Strings names = call.all("file");
  if (names.empty()) {
    throw usage_error("no wheel was named",
                      fmt::format("for example: jaxstack wheel {} dist/*.whl", action));
  }
  return {names.begin(), names.end()};
}

fs::path python_to_audit(const Invocation& call) {
  if (!call.has("--python") && Workspace::find_root(fs::current_path()))
    return Environment(call.runner(), call.workspace()).interpreter();
  return choose_python(call.runner().variables(), call.one("--python"));
}

// Each word that names no file, and could be a distribution's name, becomes that one's folder.
std::vector<fs::path> with_installed(const Invocation& call, std::vector<fs::path> files) {
  std::optional<Inventory> inventory;
  for (fs::path& file : files) {
    if (!file.has_filename()) file = file.parent_path();
    if (file.extension() == ".whl" && !fs::exists(file)) throw file_error("read", file, ENOENT);
    if (fs::is_regular_file(file) || matches_any({"*/*", "*.whl", "*.dist-info"}, file)) continue;
    if (!inventory) inventory = Inventory::of(python_to_audit(call));
    const auto found = inventory->distributions.find(normalize_name(file.string()));
    if (found == inventory->distributions.end()) {
      throw usage_error(fmt::format("`{}` is no file, and is not installed for {}", file.string(),
                                    inventory->python.string()),
                        did_you_mean(file.string(), keys_of(inventory->distributions)) +
                            "--python names another Python");
    }
    file = found->second.info_folder();
  }
  return files;
}

Exit run_audit(const Invocation& call) {
  const std::vector<fs::path> files = with_installed(call, named_wheel_files(call, "audit"));
  Json result = Json::array();
  bool sound = true;
  for (const WheelAudit& audit : audit_wheels(files, call.all("--exclude"))) {
    sound = sound && audit.problems.empty();
    result.push_back(json_of_audit(audit));
    if (!call.has("--json")) show_audit(audit, call.runner().console().verbose());
  }
  if (call.has("--json")) Console::result(to_text(result));
  return sound ? Exit::done : Exit::failed;
}

Exit run_repair(const Invocation& call) {
  const std::vector<fs::path> files = named_wheel_files(call, "repair");
  RepairOptions options = {call.has("--wheel-dir") ? call.one("--wheel-dir") : "wheelhouse",
                           call.one("--plat"), call.all("--exclude")};
  if (options.folder.empty()) throw usage_error("-w names no folder", "use `-w .` for this one");
  if (call.has("--runpath")) options.runpath = call.one("--runpath");
  Json result = Json::array();
  for (const RepairedWheel& wheel : repair_wheels(call.runner(), files, options)) {
    result.push_back({{"source", wheel.source},
                      {"file", wheel.file},
                      {"platform", wheel.platform},
                      {"external_libraries", wheel.external_libraries},
                      {"changed_libraries", wheel.changed_libraries}});
    if (call.has("--json")) continue;
    if (!wheel.external_libraries.empty()) {
      call.runner().done("Left external: " + join(wheel.external_libraries, ", "));
    }
    call.runner().result(wheel.file.string());
  }
  if (call.has("--json")) call.runner().result(to_text(result));
  return Exit::done;
}

}  // namespace

Subcommand wheel_command() {
  const Options common = {
      {.name = "file",
       .value = "FILE",
       .help = "The wheels; `audit` also takes an installed one's name",
       .many = true},
      {.name = "--exclude",
       .value = "LIB",
       .help = "Let a library stay external, as ROCm's and CUDA's do; takes patterns",
       .many = true},
      json_option(),
      dry_run_option()};
  const Options repair = {
      {"--plat", "TAG", "The platform; by default, the oldest that the wheel meets"},
      {.name = "--wheel-dir",
       .value = "DIR",
       .help = "Where to write; by default, wheelhouse",
       .aliases = "-w"},
      {"--runpath", "PATH", "Give every shared library this RUNPATH"}};
  return {"wheel",
          "Audit wheels, or check and retag them for manylinux",
          {},
          nullptr,
          {{"audit", "Show the tag that each wheel earns, and check its contents",
            all_options({common, {python_option()}}), run_audit},
           {"repair", "Check wheels and retag them for manylinux", all_options({repair, common}),
            run_repair}}};
}

}  // namespace jaxstack
