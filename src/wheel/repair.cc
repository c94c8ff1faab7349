#include "wheel/repair.h"

#include <deque>
#include <numeric>

#include "binary/search_path_edit.h"
#include "util/hash.h"
#include "util/scratch.h"
#include "wheel/archive.h"
#include "wheel/audit.h"

namespace jaxstack {
namespace {

struct RepairPlan {
  WheelContents wheel;
  WheelName name;
  SearchPath search_path;
  RepairedWheel result;
};

// Changes the libraries' description only, so that the verdict is about what will be written.
void plan_runpath(const std::string& runpath, RepairPlan& plan) {
  if (!runpath.empty()) plan.search_path = {DT_RUNPATH, runpath};
  for (WheelBinary& binary : plan.wheel.binaries) {
    Linkage& linkage = binary.linkage;
    if (!linkage.is_dynamic || !linkage.interpreter.empty() ||
        linkage.search_path == plan.search_path)
      continue;
    linkage.search_path = plan.search_path;
    plan.result.changed_libraries.push_back(binary.path);
  }
}

int chosen_glibc(const Verdict& verdict, const std::string& platform, const fs::path& file) {
  if (platform.empty()) return std::min(verdict.glibc(), Policies::kNever - 1);
  if (const std::optional<int> glibc = verdict.policies.glibc_of(lower(platform))) return *glibc;
  throw usage_error(
      fmt::format("`{}` is not a platform for {}", platform, file.filename().string()),
      fmt::format("use one like --plat {}", verdict.policies.tag(28)));
}

void check_policy(const Verdict& verdict, int glibc, const RepairPlan& plan) {
  const Strings objections = verdict.objections(glibc);
  if (objections.empty()) return;
  Strings cures;
  if (const Strings strays = verdict.strays(); !strays.empty()) {
    cures.push_back(fmt::format(
        "if every user will have it, pass --exclude {}; to bundle libraries into the wheel, use "
        "`auditwheel repair`{}",
        join(strays, " --exclude "),
        plan.result.changed_libraries.empty()
            ? ""
            : "; --runpath must lead to those that the wheel holds"));
  }
  if (verdict.glibc() > glibc) {
    cures.push_back("build it in a manylinux image, for the baseline CPU" +
                    (verdict.glibc() == Policies::kNever
                         ? ""
                         : ", or pass --plat " + verdict.policies.tag(verdict.glibc())));
  }
  throw Error(fmt::format("{} cannot be tagged {}:\n  {}", plan.wheel.file.string(),
                          glibc == Policies::kNever - 1 ? "manylinux" : verdict.policies.tag(glibc),
                          join(objections, "\n  ")),
              join(cures, "; "));
}

RepairPlan plan_repair(const WheelContents& wheel, const RepairOptions& options,
                       const Strings& excludes) {
  const fs::path& file = wheel.file;
  RepairPlan plan = {wheel, wheel.name, {}, {file, {}, "any", {}, {}}};
  if (const Strings problems = plan.wheel.record_problems(); !problems.empty()) {
    throw Error(
        fmt::format("{} was changed after it was packed: {}", file.string(), join(problems, "; ")),
        "if that was meant, unzip it and pack it with `python -m wheel pack`");
  }
  if (options.runpath) plan_runpath(*options.runpath, plan);
  if (options.keep_tags) {
    plan.result.platform = plan.name.platforms.back();
  } else if (const std::optional<Verdict> verdict = Verdict::of(plan.wheel, excludes)) {
    if (plan.wheel.binaries.empty() && !plan.wheel.foreign_binaries.empty()) {
      throw Error(fmt::format("{} is named for {}, but {} is for another CPU", file.string(),
                              plan.wheel.architecture, plan.wheel.foreign_binaries[0]),
                  "build it on the machine that it is for");
    }
    const int glibc = chosen_glibc(*verdict, options.platform, file);
    check_policy(*verdict, glibc, plan);
    plan.name.platforms = verdict->policies.tags(glibc);
    plan.result.platform = verdict->policies.tag(glibc);
    plan.result.external_libraries = keys_of(verdict->external);
  } else if (!contains(plan.name.platforms, "any")) {
    throw Error(file.string() + " is not for Linux", "leave it out");
  }
  plan.result.file = options.folder / plan.name.format();
  return plan;
}

std::string retagged(const RepairPlan& plan) {
  std::string text;
  for (const std::string& line : split(plan.wheel.info.wheel_text, "\r\n")) {
    if (lower(line).starts_with("tag:") || trim(line).empty()) continue;
    const bool now_binary =
        lower(line).starts_with("root-is-purelib:") && !plan.wheel.binaries.empty();
    text += (now_binary ? "Root-Is-Purelib: false" : line) + "\n";
  }
  for (const std::string& tag : plan.name.tags()) text += "Tag: " + tag + "\n";
  return text;
}

// Writes the library, with its new search path, as `target`.
void edit_library(const MemberReader& library, const SearchPath& wanted, const fs::path& target,
                  RecordEntry& entry) {
  const File edited = File::create(target, 0600);
  const File original = File::create(target.string() + ".original", 0600);
  fs::remove(original.path());
  std::string piece;
  for (std::uint64_t at = 0; at < library.size(); at += piece.size()) {
    piece.resize(std::min<std::uint64_t>(1 << 20, library.size() - at));
    library.read_at(at, piece.data(), piece.size());
    original.write_at(at, piece);
  }
  const std::string digest =
      copy_with_edits(original, plan_search_path(ElfFile(library), wanted), edited);
  entry.set_content(digest, edited.size());
}

void write_repaired(const RepairPlan& plan, const RepairOptions& options) {
  const Archive source(plan.wheel.file, Archive::kBulkBuffer);
  const std::string info = plan.wheel.info.info_folder + "/";
  const std::string wheel_text = options.keep_tags ? plan.wheel.info.wheel_text : retagged(plan);
  const ScratchFolder scratch(plan.result.file.parent_path());
  const fs::path staged = scratch.path() / "wheel";
  ArchiveWriter writer(staged);
  Record record;
  std::vector<std::size_t> order(source.members().size());
  std::iota(order.begin(), order.end(), 0);
  if (options.normalize) {
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return source.members()[a].name < source.members()[b].name;
    });
  }
  // The metadata goes last, as the format recommends.
  for (const bool metadata : {false, true}) {
    for (const std::size_t i : order) {
      Member member = source.members()[i];
      if (options.normalize) member.mode = (member.mode & 0100) != 0 ? 0755 : 0644;
      // A signature of the old RECORD would be wrong.
      const bool is_record =
          contains({info + "RECORD", info + "RECORD.jws", info + "RECORD.p7s"}, member.name);
      if (member.name.starts_with(info) != metadata || is_record) continue;
      RecordEntry& entry = record.emplace_back(plan.wheel.files.at(i));
      if (member.name == info + "WHEEL") {
        entry.set_content(sha256(wheel_text), wheel_text.size());
        writer.add_text(member, wheel_text);
      } else if (contains(plan.result.changed_libraries, member.name)) {
        const fs::path edited = scratch.path() / std::to_string(i);
        edit_library(MemberReader(source, member), plan.search_path, edited, entry);
        writer.add_file(member, edited);
      } else {
        writer.copy(source, member);
      }
    }
  }
  record.push_back({info + "RECORD", "", ""});
  const std::string record_text = format_record(record);
  writer.add_text({.name = info + "RECORD", .mode = 0644}, record_text);
  writer.finish();
  move_into_place(staged, plan.result.file);
}

}  // namespace

std::vector<RepairedWheel> repair_wheels(const Runner& runner, const std::vector<fs::path>& files,
                                         const RepairOptions& options) {
  std::vector<RepairPlan> plans;
  std::map<fs::path, fs::path> sources;
  std::deque<WheelContents> contents;
  std::vector<const WheelContents*> wheels;
  wheels.reserve(files.size());
  for (const fs::path& file : files)
    wheels.push_back(&contents.emplace_back(WheelContents::read(file, false)));
  for (const WheelContents& wheel : contents) {
    const fs::path& file = wheel.file;
    plans.push_back(
        plan_repair(wheel, options, with_companion_libraries(options.excludes, wheel, wheels)));
    const fs::path& output = plans.back().result.file;
    if (const auto [other, is_first] = sources.emplace(output, file); !is_first) {
      throw usage_error(fmt::format("{} and {} would both become {}", other->second.string(),
                                    file.string(), output.string()),
                        "leave one out");
    }
    for (const fs::path& input : files) {
      if (fs::exists(output) && fs::exists(input) && fs::equivalent(output, input)) {
        throw usage_error(fmt::format("the result would replace {}", input.string()),
                          "name another folder with -w");
      }
    }
  }
  std::vector<RepairedWheel> results;
  for (const RepairPlan& plan : plans) {
    results.push_back(plan.result);
    if (runner.skips("write " + plan.result.file.string())) continue;
    fs::create_directories(options.folder);
    write_repaired(plan, options);
  }
  return results;
}

}  // namespace jaxstack
