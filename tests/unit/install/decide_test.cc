#include "install/decide.h"

#include "test_support.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

class Decide : public testing::Test {
 protected:
  Decide() {
    receipt.inputs = {
        {"bin/a.so", "a1"}, {"bin/b.so", "b1"}, {"p/x.py", "x1"}, {"w.jaxstack_command", "c1"}};
    receipt.payload = {{"bin/a.so", "p/a.so", {}, {29, "$ORIGIN"}}};
    receipt.files = {{"p/a.so", {"aa", ""}}, {"p/x.py", {"x1", ""}}};
    artifacts.digests = receipt.inputs;
    artifacts.files["bin/a.so"] = {"/out/a.so", "a1"};
    artifacts.search_paths["bin/a.so"] = {};
  }

  ChangeSet decided(Extent extent = Extent::least) const {
    return decide("w", receipt, installed, artifacts, extent);
  }
  std::string verdict() const { return decided().describe(); }
  std::string reason() const { return decided().reason.describe(); }

  Receipt receipt;
  Installed installed;
  Artifacts artifacts;
};

TEST_F(Decide, KeepsTheFilesAndTakesTheNewProvenance) {
  artifacts.provenance.command = "another";
  EXPECT_EQ(decided().kind, ChangeSet::Kind::keep);
  EXPECT_EQ(decided().receipt.provenance.command, "another");
  EXPECT_EQ(decided(Extent::whole).reason.cause, Reason::Cause::asked_for);
}

TEST_F(Decide, ReplacesALibraryWithThePackagingsSearchPath) {
  artifacts.digests["bin/a.so"] = "a2";
  EXPECT_EQ(verdict(), "w: replace p/a.so");
  const auto copy = std::get<LibraryCopy>(decided().files.at("p/a.so"));
  EXPECT_EQ(std::tuple(copy.file, copy.digest, copy.search_path.value),
            std::tuple("/out/a.so", "a2", "$ORIGIN"));
  artifacts.search_paths["bin/a.so"] = {29, "/new"};
  EXPECT_EQ(reason(), "bin/a.so is linked with another RUNPATH");
  artifacts.search_paths.clear();
  EXPECT_EQ(reason(), "bin/a.so changed");
}

TEST_F(Decide, AnyOtherInputNeedsTheWheel) {
  artifacts.digests["w.jaxstack_command"] = "c2";
  EXPECT_EQ(reason(), "its packaging or version changed");
  artifacts.digests["p/x.py"] = "x2";
  artifacts.digests["p/y.py"] = "y1";
  artifacts.digests.erase("bin/b.so");
  EXPECT_EQ(reason(), "bin/b.so is gone, p/x.py changed, p/y.py is new");
}

TEST_F(Decide, ALibraryThatIsNotPackedNeedsNothing) {
  artifacts.digests["bin/b.so"] = "b2";
  EXPECT_EQ(reason(), "bin/b.so changed");
  installed.generated.emplace();
  EXPECT_EQ(decided().kind, ChangeSet::Kind::keep);
}

TEST_F(Decide, AFinishedLibraryIsRenamedIntoPlaceAndNoted) {
  const HotLibrary note = {true, {"a.cc"}, false};
  receipt.inputs["bin/a.so"] = "hot-O0-of-the-last-release";
  receipt.payload.push_back({"bin/a.so", "p/a.so.1", {}, {29, "$ORIGIN/.."}});
  artifacts.search_paths.clear();
  artifacts.finished["bin/a.so"] = {"/hot/new-0", artifacts.digests["bin/a.so"] = "ff", note};
  const ChangeSet change = decided();
  const auto staged = std::get<StagedFile>(change.files.at("p/a.so"));
  const auto copy = std::get<LibraryCopy>(change.files.at("p/a.so.1"));
  EXPECT_EQ(std::tuple(staged.file, staged.sha256), std::tuple("/hot/new-0", "ff"));
  EXPECT_EQ(std::tuple(copy.file, copy.search_path.value), std::tuple("/hot/new-0", "$ORIGIN/.."));
  EXPECT_EQ(change.receipt.inputs.at("bin/a.so"), "ff");
  EXPECT_EQ(change.receipt.provenance.hot.at("p/a.so"), note);
}

TEST_F(Decide, AFinishedLibraryWithoutAFileMustStillBeInstalled) {
  artifacts.finished["bin/a.so"] = {{}, artifacts.digests["bin/a.so"] = "ff", {true, {"a.cc"}}};
  EXPECT_EQ(reason(), "bin/a.so has just changed in the environment");
  receipt.inputs["bin/a.so"] = "ff";
  EXPECT_EQ(decided().kind, ChangeSet::Kind::keep);
  EXPECT_THAT(keys_of(decided().receipt.provenance.hot), ElementsAre("p/a.so"));
  installed = {Condition::files_modified, {"p/a.so"}};
  EXPECT_EQ(decided().kind, ChangeSet::Kind::install_wheel);
}

TEST_F(Decide, AnUnmadeLibraryCountsAsChanged) {
  artifacts.unmade = {"bin/b.so"};
  EXPECT_EQ(reason(), "bin/b.so changed");
  installed.generated.emplace();
  EXPECT_EQ(decided().kind, ChangeSet::Kind::keep);
  artifacts.unmade.insert("bin/a.so");
  EXPECT_EQ(verdict(), "w: replace p/a.so");
}

TEST_F(Decide, ARecordedCommitIsRewritten) {
  const std::string before(40, 'a');
  const std::string after(40, 'b');
  receipt.provenance.sources = {{"xla", "", before, "", {}}};
  receipt.inputs[kRunArgumentsStamp] = sha256("--hash=" + before);
  artifacts.provenance.sources = {{"xla", "", after, "", {}}};
  installed.generated = {{"p/info.py", before}};
  const auto run_with = [&](const std::string& arguments) {
    artifacts.stamps[kRunArgumentsStamp] = arguments;
    artifacts.digests[kRunArgumentsStamp] = sha256(arguments);
  };
  run_with("--hash=" + after);
  EXPECT_EQ(std::get<std::string>(decided().files.at("p/info.py")), after);
  run_with("--more --hash=" + after);
  EXPECT_EQ(reason(), "its packaging or version changed");
}

TEST_F(Decide, OnlyADamagedLibraryIsMendedWithoutTheWheel) {
  installed = {Condition::files_modified, {"p/a.so"}};
  EXPECT_EQ(verdict(), "w: replace p/a.so");
  installed.details.emplace_back("p/x.py");
  EXPECT_EQ(reason(), "changed or deleted in the environment: p/a.so, p/x.py");
  installed = {Condition::other_workspace, {"/other"}};
  EXPECT_EQ(reason(), "the workspace /other has installed its own build");
  EXPECT_EQ(decide("w", std::nullopt, {Condition::never_installed}, artifacts).reason.describe(),
            "it is not installed yet");
}

TEST_F(Decide, ASettingOrADisturbedPackingNeedsTheWheel) {
  receipt.packed_settled = false;
  EXPECT_EQ(reason(), "a source changed while it was being packed");
  artifacts.provenance.configuration.values = {{Configuration::kProfile, "debug"},
                                               {"bazel.options", "-s"}};
  EXPECT_EQ(reason(), "bazel.options, the profile changed");
}

TEST_F(Decide, ADryRunSaysWhatIsKnown) {
  artifacts = {Knowledge::unbuilt};
  EXPECT_EQ(decided().kind, ChangeSet::Kind::up_to_bazel);
  artifacts = {Knowledge::unasked};
  EXPECT_EQ(reason(), "build.py has not been asked yet");
}

TEST_F(Decide, ASavedBuildBringsOnlyWhatDiffers) {
  const SavedWheel saved = {{}, {{"p/a.so", {"older", 1, 0755}}, {"p/x.py", {"x1", 1, 0644}}}};
  const Strings present = {"p/a.so", "p/new.py", "p/x.py"};
  EXPECT_EQ(decide("w", receipt, installed, saved, present).describe(),
            "w: replace p/a.so; remove p/new.py");
  installed = {Condition::files_modified, {"p/x.py"}};
  EXPECT_THAT(keys_of(decide("w", receipt, installed, saved, present).files),
              ElementsAre("p/a.so", "p/x.py"));
}

}  // namespace
}  // namespace jaxstack
