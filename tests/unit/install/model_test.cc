// Drives `decide` and `commit` through random histories of two workspaces that share an
// environment. The model is the wheel that a workspace's sources would give, and the edits that
// users have made.

#include <unistd.h>

#include "install/commit.h"
#include "install/decide.h"
#include "install/fake_installer.h"
#include "install/inspection.h"
#include "test_support.h"

namespace jaxstack {
namespace {

constexpr const char* kModelRecipe = R"(version = 1
name = "model"
[wheels.one]
distribution = "one"
target = "//:one"
payload = ["one/*.so"]
[wheels.two]
distribution = "two"
target = "//:two"
payload = ["two/*.so"]
)";

// All that the wheels are made from.
struct ModelSources {
  std::map<std::string, int> library = {{"one", 0}, {"two", 0}};
  int python = 0;
  bool has_extra_file = false;
  int commit = 0;

  std::string commit_id() const { return sha256(std::to_string(commit)).substr(0, 40); }
  SourceStates states() const {
    const std::string content =
        fmt::format("{} {} {} {}", library.at("one"), library.at("two"), python, has_extra_file);
    return {{"model", "", commit_id(), "", {{"all", {"", content}}}}};
  }
};

struct ModelWorkspace {
  Workspace workspace;
  std::vector<ModelSources> history = {{}};
  ModelSources sources = {};
};

class InstallModel : public testing::TestWithParam<unsigned> {
 protected:
  InstallModel() {
    write_file(top / "a.c", "const char marker[] = \"MARK000000\";");
    output_of({"cc", "-shared", "-nostdlib", "-s", "-Wl,-z,noseparate-code", top / "a.c", "-o",
               top / "a.so"});
    library_template = read_file(top / "a.so");
    fs::create_directories(site);
    for (const char* name : {"first", "second"}) {
      write_file(top / name / "stack.toml", kModelRecipe);
      write_file(top / name / "jaxstack.toml",
                 "version = 1\n[python]\nvenv = \"../venv\"\n[saved]\nmegabytes = 0\n");
      workspaces.push_back({Workspace::find(top / name)});
    }
  }

  int below(int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); }
  std::string any_wheel() { return below(2) == 0 ? "one" : "two"; }
  std::string library_of(const std::string& wheel, const ModelSources& sources) const {
    return replace_all(library_template, "MARK000000",
                       fmt::format("{}{:07}", wheel, sources.library.at(wheel)));
  }

  WheelFiles wheel_of(const std::string& wheel, const ModelSources& sources) const {
    WheelFiles files = {
        {wheel + "/__init__.py", fmt::format("VALUE = {}\n", sources.python)},
        {wheel + "/commit_info.py", fmt::format("COMMIT = '{}'\n", sources.commit_id())},
        {wheel + "/" + wheel + ".so", library_of(wheel, sources)},
        {wheel + "-1.dist-info/WHEEL", "Wheel-Version: 1.0\n"}};
    if (sources.has_extra_file) files[wheel + "/extra.py"] = "EXTRA = 1\n";
    return files;
  }

  // Stands in for Bazel. The second wheel has the first one's library among its inputs.
  Artifacts build(const ModelWorkspace& model, const std::string& wheel) const {
    Artifacts artifacts;
    for (const std::string& name : wheel == "one" ? Strings{"one"} : Strings{"one", "two"}) {
      const fs::path file = model.workspace.root / (name + ".so");
      update_file(file, library_of(name, model.sources));
      artifacts.files[name + ".so"] = {
          file, artifacts.digests[name + ".so"] = sha256(library_of(name, model.sources))};
    }
    for (const auto& [path, text] : wheel_of(wheel, model.sources)) {
      if (matches_any({"*/__init__.py", "*/extra.py"}, path))
        artifacts.digests[path] = sha256(text);
    }
    artifacts.digests.merge(
        digests_of(artifacts.stamps = {{"the commit", model.sources.commit_id()}}));
    artifacts.provenance.sources = model.sources.states();
    return artifacts;
  }

  // Anew after anything that may have changed the environment.
  std::vector<InspectedWheel> inspect_both(const Workspace& workspace) {
    std::vector<InspectedWheel>& wheels = inspections[&workspace];
    if (!wheels.empty()) return wheels;
    const Receipts receipts(workspace);
    for (const WheelRecipe& wheel : workspace.recipe.wheels)
      wheels.push_back(inspect(receipts, wheel, receipts.load(wheel.name), site));
    return wheels;
  }

  // Returns whether it ran to its end.
  bool carry_out(const ModelWorkspace& model, std::vector<InspectedWheel> wheels,
                 const std::vector<ChangeSet>& changes) {
    inspections.clear();
    MortalWriter writer(runner, model.workspace, site,
                        below(3) == 0 ? 1 + below(below(2) == 0 ? 8 : 45) : 0);
    for (const ChangeSet& change : changes)
      ++counts[fmt::format("kind {}", static_cast<int>(change.kind))];
    try {
      commit(model.workspace, {{}, "3.12", site}, writer, std::move(wheels), changes,
             [&](const ChangeSet& change) {
               WholeWheel whole = {change.wheel, {}, build(model, change.wheel)};
               whole.info.distribution = change.wheel;
               whole.info.record =
                   record_of(writer.wheels[change.wheel] = wheel_of(change.wheel, model.sources));
               return whole;
             });
    } catch (const Killed&) {
      ++counts["killed"];
      return false;
    }
    return true;
  }

  void refresh(const ModelWorkspace& model) {
    std::vector<InspectedWheel> wheels = inspect_both(model.workspace);
    std::vector<ChangeSet> changes;
    const Extent extent = below(15) == 0 ? Extent::whole : Extent::least;
    for (InspectedWheel& wheel : wheels) {
      Artifacts artifacts = build(model, wheel.recipe->name);
      gather_evidence(wheel, artifacts, wheels, site);
      changes.push_back(
          decide(wheel.recipe->name, wheel.receipt, wheel.installed, artifacts, extent));
    }
    if (carry_out(model, std::move(wheels), changes)) {
      ASSERT_EQ(check_current(model), 2) << "a refresh must mend all";
    }
  }

  void switch_to(const ModelWorkspace& model, const std::string& name) {
    const BuildStore store(model.workspace);
    if (!contains(store.names(), name)) return;
    const SavedBuild build = store.load(name);
    std::vector<InspectedWheel> wheels = inspect_both(model.workspace);
    std::vector<ChangeSet> changes;
    for (const InspectedWheel& wheel : wheels) {
      if (const auto saved = build.wheels.find(wheel.recipe->name); saved != build.wheels.end())
        changes.push_back(decide(saved->first, wheel.receipt, wheel.installed, saved->second,
                                 installed_paths(site, wheel, saved->first)));
    }
    if (!carry_out(model, std::move(wheels), changes)) return;
    ++counts["switched"];
    for (const auto& [wheel, saved] : build.wheels) {
      for (const auto& [path, file] : saved.files)
        ASSERT_EQ(sha256(read_file(site / path)), file.sha256);
    }
  }

  void save(const ModelWorkspace& model) {
    const std::vector<InspectedWheel> wheels = inspect_both(model.workspace);
    if (std::all_of(wheels.begin(), wheels.end(), [](const InspectedWheel& wheel) {
          return wheel.installed.state() == State::current;
        }))
      BuildStore(model.workspace).save(runner, {{}, "3.12", site}, "named", true);
  }

  // Whatever pip overwrites is not for jaxstack to keep.
  void install_foreign(const std::string& wheel) {
    inspections.clear();
    if (!fs::exists(site / (wheel + "-1.dist-info/RECORD")))
      fs::remove_all(site / (wheel + "-1.dist-info"));
    ModelSources theirs;
    theirs.python = below(2) * 100;
    install_like_pip(site, wheel, wheel_of(wheel, theirs), [] {});
    std::erase_if(edits, [&](const auto& edit) { return !holds(site / edit.second, edit.first); });
  }

  void tamper(const std::string& wheel, bool removes) {
    inspections.clear();
    const Strings paths = {wheel + "/__init__.py", wheel + "/extra.py", wheel + "/" + wheel + ".so",
                           wheel + "-1.dist-info/WHEEL"};
    const std::string& path = paths[static_cast<std::size_t>(below(4))];
    if (!fs::exists(site / path)) return;
    if (removes) {
      fs::remove(site / path);
      std::erase_if(edits, [&](const auto& edit) { return edit.second == path; });
      return;
    }
    const std::string token = fmt::format("# edit {}.", ++counts["edits"]);
    write_file(site / path, read_file(site / path) + token);
    edits[token] = path;
  }

  static bool holds(const fs::path& file, const std::string& token) {
    return contains(read_file_if_present(file).value_or(""), token);
  }

  // Returns how many wheels `status` would call current, each of which must be the sources' own.
  int check_current(const ModelWorkspace& model) {
    int current = 0;
    for (const InspectedWheel& wheel : inspect_both(model.workspace)) {
      if (!wheel.receipt || wheel.installed.state() != State::current ||
          wheel.receipt->provenance.sources != model.sources.states())
        continue;
      const std::string& name = wheel.recipe->name;
      WheelFiles found;
      for (const fs::path& file : glob_paths(escape_pattern(site / name) + "*/*")) {
        if (!is_record(file)) found[relative_inside(file, site)] = read_file(file);
      }
      EXPECT_THAT(differing_keys(found, wheel_of(name, model.sources)), IsEmpty())
          << "a wrong current";
      ++current;
    }
    return current;
  }

  void check_edits() {
    std::erase_if(edits, [&](const auto& edit) {
      if (holds(site / edit.second, edit.first)) return false;
      const std::vector<fs::path> copies =
          glob_paths(escape_pattern(top.path()) + "/*/.jaxstack/rescued/*/" + edit.second);
      EXPECT_TRUE(std::any_of(copies.begin(), copies.end(),
                              [&](const fs::path& copy) { return holds(copy, edit.first); }))
          << "lost: " << edit.first << " in " << edit.second;
      ++counts["rescued"];
      return true;
    });
    for (const ModelWorkspace& model : workspaces)
      fs::remove_all(model.workspace.state() / "rescued");
  }

  void take_step() {
    // One workspace mostly has the environment to itself for a while.
    if (below(25) == 0) turn = 1 - turn;
    ModelWorkspace& model = workspaces[turn];
    ModelSources& sources = model.sources;
    const std::vector<std::pair<int, std::function<void()>>> steps = {
        {24, [&] { sources.library[any_wheel()] = below(4); }},
        {3, [&] { sources.python = below(3); }},
        {3, [&] { sources.has_extra_file = !sources.has_extra_file; }},
        {6, [&] { sources.commit = below(1000), model.history.push_back(sources); }},
        {4, [&] { sources = model.history[random() % model.history.size()]; }},
        {36, [&] { refresh(model); }},
        {3, [&] { save(model); }},
        {9, [&] { switch_to(model, below(2) == 0 ? "previous" : "named"); }},
        {3, [&] { install_foreign(any_wheel()); }},
        {7, [&] { tamper(any_wheel(), false); }},
        {2, [&] { tamper(any_wheel(), true); }}};
    int choice = below(100);
    std::find_if(steps.begin(), steps.end(), [&](const auto& step) {
      return (choice -= step.first) < 0;
    })->second();
  }

  std::mt19937 random{GetParam()};
  Runner runner;
  // In memory where that can be had, since the model writes a hundred thousand files.
  TempFolder top{access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path()};
  fs::path site = top / "venv/site";
  std::string library_template;
  std::vector<ModelWorkspace> workspaces;
  std::map<const Workspace*, std::vector<InspectedWheel>> inspections;
  std::size_t turn = 0;
  std::map<std::string, std::string> edits;  // The path of each that is still in the environment.
  std::map<std::string, int> counts;
};

TEST_P(InstallModel, NeverCallsTheWrongFilesCurrentAndLosesNoEdit) {
  // Each rescue is told to the user.
  testing::internal::CaptureStderr();
  for (int step = 0; step < 2500 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    EXPECT_EQ(error_of([&] { take_step(); }), "no error");
    for (const ModelWorkspace& model : workspaces) counts["current"] += check_current(model);
    check_edits();
  }
  testing::internal::GetCapturedStderr();
  // Always installing whole wheels, or never being current, must not pass.
  for (const char* what :
       {"kind 0", "kind 1", "kind 2", "killed", "switched", "rescued", "current"})
    EXPECT_GT(counts[what], 80) << what;
}

INSTANTIATE_TEST_SUITE_P(Seeds, InstallModel, testing::Values(1));
// `./dev slow` runs these.
INSTANTIATE_TEST_SUITE_P(DISABLED_Slow, InstallModel, testing::Values(2, 3, 4));

}  // namespace
}  // namespace jaxstack
