#include "sources/pin.h"

#include "patch/patch_file.h"
#include "sources/pin_override.h"
#include "sources/pin_url.h"
#include "test_support.h"

namespace jaxstack {
namespace {

constexpr const char* kOldPin = "0123456789abcdef0123456789abcdef01234567";
constexpr const char* kNewPin = "fedcba9876543210fedcba9876543210fedcba98";
constexpr const char* kZeroIntegrity = "sha256-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

ModuleOverride xla_override(const std::string& text) {
  std::optional<ModuleOverride> found =
      ModuleOverride::find(replace_all(text, "@OLD@", kOldPin), "MODULE.bazel", "xla");
  if (!found) throw Error("no override in " + text);
  return std::move(*found);
}

std::string zero_checksum(const std::string& url) {
  EXPECT_THAT(url, HasSubstr(kNewPin));
  return std::string(64, '0');
}

// A project with a pin for each dependency system, which name different commits and forks.
class TwoPins : public testing::Test {
 protected:
  TwoPins() {
    write_file(folder_ / "stack.toml",
               "version = 1\nname = 'stack'\n[sources.xla]\nrepository = 'xla'\n"
               "pin_files = ['x/workspace.bzl', 'x/revision.bzl']\n"
               "[wheels.w]\ndistribution = 'w'\ntarget = '//:w'\n");
    write_file(folder_ / "WORKSPACE", "");
    write_file(folder_ / ".bazelversion", "7.7.0\n");
    write_file(folder_ / ".bazelrc", "common --noenable_bzlmod\ncommon:bzlmod --enable_bzlmod\n");
    write_file(folder_ / "x/revision.bzl", fmt::format("XLA_COMMIT = '{}'\n", kOldPin));
    write_file(folder_ / "x/workspace.bzl",
               "f(urls = ['https://api.github.com/repos/openxla/xla/tarball/{c}'],\n"
               "  patch_file = [':old.patch'])\n");
    write_file(folder_ / "MODULE.bazel", "bazel_dep(name = 'xla')\n" + archive("xla"));
  }

  static std::string archive(const std::string& module) {
    return fmt::format(
        "archive_override(module_name = '{}', patches = ['//x:new.patch'],\n"
        "  urls = ['https://github.com/ROCm/xla/archive/{}.tar.gz'])\n",
        module, kNewPin);
  }

  Workspace workspace(const Strings& options = {}) const {
    return Workspace::find(folder_.path(), {{"bazel.options", {options, Origin::flag("--set")}},
                                            {"bazel.startup_options",
                                             {Strings{"--nohome_rc"}, Origin::flag("--set")}}});
  }

  Pin live(const Strings& options = {}) const {
    const Workspace found = workspace(options);
    return live_pin(found, found.recipe.sources[0]).value_or(Pin());
  }

  TempFolder folder_;
};

}  // namespace

TEST_F(TwoPins, TheOptionsDecideWhichIsLive) {
  const Pin rule = live();
  EXPECT_EQ(rule.commit, kOldPin);
  EXPECT_EQ(rule.url, "https://github.com/openxla/xla");
  EXPECT_EQ(rule.file, folder_ / "x/revision.bzl");
  EXPECT_THAT(rule.patches, ElementsAre(folder_ / "x/old.patch"));
  EXPECT_EQ(rule.patch_strip, 1);
  const Pin module = live({"--config=bzlmod"});
  EXPECT_EQ(module.commit, kNewPin);
  EXPECT_EQ(module.url, "https://github.com/ROCm/xla");
  EXPECT_THAT(module.patches, ElementsAre(folder_ / "x/new.patch"));
  EXPECT_EQ(module.patch_strip, 0);

  write_file(folder_ / "stack.toml", read_file(folder_ / "stack.toml") +
                                         "[when.modules]\nhas = { '.bazelrc' = ':bzlmod' }\n"
                                         "options = ['--config=bzlmod']\n");
  EXPECT_EQ(live().commit, kNewPin);
}

TEST_F(TwoPins, ADisagreementNamesTheLiveFileFirst) {
  const Workspace rule = workspace();
  EXPECT_THAT(pin_disagreement(rule, rule.recipe.sources[0]),
              AllOf(testing::StartsWith(fmt::format("x/revision.bzl pins xla to {}", kOldPin)),
                    HasSubstr("MODULE.bazel is dormant"), HasSubstr(kNewPin)));
  const Workspace module = workspace({"--config=bzlmod"});
  EXPECT_THAT(pin_disagreement(module, module.recipe.sources[0]),
              HasSubstr("x/revision.bzl is dormant"));
  write_file(folder_ / "x/revision.bzl", fmt::format("XLA_COMMIT = '{}'\n", kNewPin));
  EXPECT_EQ(pin_disagreement(module, module.recipe.sources[0]), "");
  write_file(folder_ / "MODULE.bazel", "'never closed");
  EXPECT_EQ(pin_disagreement(rule, rule.recipe.sources[0]), "");
}

TEST_F(TwoPins, AModuleIsFoundByItsRepoNameInIncludedFiles) {
  write_file(folder_ / "MODULE.bazel", archive("xla") + "include('//x:deps.MODULE.bazel')\n");
  write_file(folder_ / "x/deps.MODULE.bazel",
             "include('//x:deps.MODULE.bazel')\ninclude('//x:pins.MODULE.bazel')\n"
             "bazel_dep(name = 'openxla', repo_name = 'xla')\n");
  write_file(folder_ / "x/pins.MODULE.bazel", archive("openxla"));
  const Pin pin = live({"--config=bzlmod"});
  EXPECT_EQ(pin.module, "openxla");
  EXPECT_EQ(pin.file, folder_ / "x/pins.MODULE.bazel");
}

TEST_F(TwoPins, ARuleIsLiveWhereNoModuleHasItsNameAndDormantBesideARegistrysVersion) {
  write_file(folder_ / "MODULE.bazel", "# bazel_dep(name = 'xla')\n" + archive("other"));
  EXPECT_EQ(live({"--config=bzlmod"}).commit, kOldPin);
  write_file(folder_ / "MODULE.bazel", "bazel_dep(name = 'xla', version = '1')\n");
  EXPECT_EQ(live({"--config=bzlmod"}).file, "");
}

TEST_F(TwoPins, ACommitsFilesDecideForThatCommit) {
  const Workspace now = workspace();
  const FileReader later = [](const fs::path& path) -> std::optional<std::string> {
    if (path.filename() == ".bazelrc") return "common --enable_bzlmod --noenable_workspace";
    return path.filename() == "WORKSPACE" ? std::nullopt : read_file_if_present(path);
  };
  EXPECT_EQ(pinned_commit(now, now.recipe.sources[0], later), kNewPin);
}

TEST(ModuleOverride, EachWayToWriteACommitIsReadAndRewritten) {
  const std::string other =
      "archive_override(module_name = 'other', urls = ['file:///o/archive/@OLD@.zip'],\r\n"
      "  integrity = 'sha256-x', patches = ['//:other.patch'], patch_strip = 3)\r\n";
  const Strings forms = {
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma)
      "archive_override(module_name = 'xla', integrity = '@SUM@', strip_prefix = 'xla-@OLD@',\n"
      " urls = ['https://mirror.invalid/x/archive/@OLD@.zip', "
      "'https://github.com/a/x/archive/@OLD@.zip'])",
      "C = '@OLD@'  # ')\nS = '@SUM@'\narchive_override(\n integrity = S, module_name = 'xla',\n"
      " urls = 'https://github.com/{}/x/archive/{c}.tar.gz'.format('a', c = C), strip_prefix = "
      "'x-' + C)",
      "C = '@OLD@'; N = 'xla'\narchive_override(module_name = N, sha256 = '@HEX@',\n"
      " url = ('https://github.com/%s/x' + '/archive/%s.zip') % ('a', C), strip_prefix = 'x-%s' % "
      "C)",
      "archive_override(module_name = 'xla', integrity = 'sha256-' + '@BASE64@',\n"
      " strip_prefix = 'a-x-@SHORT@', urls = ['https://api.github.com/repos/a/x/tarball/@OLD@'])",
      "git_override(module_name = 'xla', commit = '@OLD@', remote = 'https://github.com/a/x')"};
  for (const std::string& form : forms) {
    const auto filled = [&](const std::string& commit, const std::string& integrity, char digit) {
      std::string text =
          replace_all(replace_all(form, "@OLD@", commit), "@SHORT@", commit.substr(0, 7));
      text = replace_all(replace_all(text, "@SUM@", integrity), "@BASE64@", integrity.substr(7));
      return replace_all(fmt::format("\xef\xbb\xbf{0}{1}\n{0}", other,
                                     replace_all(text, "@HEX@", std::string(64, digit))),
                         "@OLD@", kOldPin);
    };
    const ModuleOverride found = xla_override(filled(kOldPin, "sha256-old", '1'));
    EXPECT_EQ(found.commit(), kOldPin) << form;
    EXPECT_EQ(found.repository(), "https://github.com/a/x") << form;
    EXPECT_THAT(found.patch_labels(), IsEmpty());
    EXPECT_EQ(found.with_commit(kNewPin, zero_checksum), filled(kNewPin, kZeroIntegrity, '0'));
  }
}

TEST(ModuleOverride, WhatIsNotUnderstoodIsRefusedAndNotGuessed) {
  const auto moving = [](const std::string& arguments) {
    return error_of([&] {
      xla_override("archive_override(module_name = 'xla', " + arguments + ")")
          .with_commit(kNewPin, zero_checksum);
    });
  };
  EXPECT_THAT(moving("urls = ['file:///x/archive/refs/tags/v1.zip']"), HasSubstr("full id"));
  EXPECT_THAT(moving("urls = ['file:///x.tar'], strip_prefix = 'x-@OLD@'"), HasSubstr("full id"));
  EXPECT_THAT(moving("url = 'file:///@OLD@.zip', strip_prefix = '@OLD@'[:7]"),
              HasSubstr("full id"));
  EXPECT_THAT(moving("url = 'file:///@OLD@.zip', integrity = SUMS['x']"), HasSubstr("computes"));
  for (const std::string list : {"[p for p in ['a']]", "['a'] if A else []", "L"}) {
    const std::string text =
        "L = ['a']\nL += ['b']\ngit_override(module_name = 'xla', patches = " + list + ")";
    EXPECT_THAT(error_of([&] { xla_override(text).patch_labels(); }), HasSubstr("computes"))
        << list;
  }
}

TEST(ModuleOverride, APatchIsAddedWithItsStripLevelAndNoOtherListChanges) {
  EXPECT_EQ(xla_override("git_override(\r\n  module_name = 'xla',  # Ours.\r\n  remote = 'r'\r\n)")
                .with_patch("//:a"),
            "git_override(\r\n  module_name = 'xla',  # Ours.\r\n  patch_strip = 1,\r\n"
            "  patches = [\"//:a\"],\r\n  remote = 'r'\r\n)");
  const std::string shared =
      "L = ['//:a']\nsingle_version_override(module_name = 'b', patches = L)\n"
      "single_version_override(module_name = 'xla', patches = L";
  EXPECT_EQ(xla_override(shared + ")").with_patch("//:b"), shared + " + [\"//:b\"])");
  EXPECT_EQ(xla_override(shared + ")").new_patch_strip(), 0);
  EXPECT_EQ(xla_override(shared + ", patch_strip = 1, patch_args = ['-p2'])").patch_strip(), 2);
}

TEST(ModuleOverride, RandomLayoutsMeanToPythonWhatTheyMeanHere) {
  std::mt19937 random(14);
  const Strings gaps = {"", " ", "\n    ", "  # \"x\", ])\n", "\r\n"};
  const auto gap = [&] { return gaps[random() % gaps.size()]; };
  const Strings items = {"'//a:old'", "'//a:' + O", "'//a:%s' % O", "'//{1}:{0}'.format(O, 'a')"};
  Strings check = {
      "python3", "-c",
      "import sys\ndef git_override(patches, patch_strip=0, **_): print(patch_strip, *patches)\n"
      "for text in sys.argv[1:]: exec(text)"};
  std::string expected;
  for (int round = 0; round < 200; ++round) {
    Strings labels(random() % 3, "//a:old");
    std::string list = "[" + gap();
    for (std::size_t i = 0; i < labels.size(); ++i) {
      list += items[random() % items.size()] + gap();
      list += (i + 1 < labels.size() || random() % 2 == 0 ? "," : "") + gap();
    }
    list += "]";
    Strings arguments = {"module_name" + gap() + "=" + gap() + "'xla'", "remote = 'r'"};
    if (!labels.empty() || random() % 2 == 0)
      arguments.push_back("patches =" + gap() + (random() % 2 == 0 ? list : "L"));
    std::shuffle(arguments.begin(), arguments.end(), random);
    std::string text = "O = 'old'\nL = " + list + "\ngit_override(" + gap();
    text += join(arguments, gap() + "," + gap()) + (random() % 2 == 0 ? "," : "") + gap() + ")\n";
    const std::size_t strip = labels.empty() ? 1 : 0;
    const ModuleOverride longer =
        xla_override(check.emplace_back(xla_override(text).with_patch("//a:new")));
    EXPECT_EQ(xla_override(longer.without_patches({"new"})).patch_labels(), labels) << text;
    labels.emplace_back("//a:new");
    EXPECT_EQ(longer.patch_labels(), labels) << text;
    EXPECT_EQ(longer.patch_strip(), strip) << text;
    expected += fmt::format("{} {}\n", strip, join(labels, " "));
  }
  EXPECT_EQ(output_of(check), expected);
}

TEST(StarlarkCalls, RandomTextEndsAndKeepsArgumentsWithinTheFile) {
  std::mt19937 random(15);
  const Strings pieces = {"f(",      "(",   ")",        "[",      "]", "{",     "}",
                          ",",       "=",   "+",        "%",      "A", "\n",    ";",
                          "'%s{}%'", "'{'", ".format(", "Label(", "1", "\nA = "};
  for (int round = 0; round < 3000; ++round) {
    std::string text = round % 2 == 0 ? "f(" : "";
    for (std::size_t i = random() % 12; i > 0; --i) text += pieces[random() % pieces.size()];
    const StarlarkFile file(text + (round % 2 == 0 ? ")" : ""), "f");
    for (const StarlarkCall& call : top_level_calls(file)) {
      for (const auto& entry : call.arguments)
        EXPECT_LT(entry.second.last, file.tokens().size()) << text;
    }
  }
  std::string doubling = "A = 'x'\n";
  for (int i = 0; i < 100; ++i) doubling += "A = A + A\n";
  doubling += "f(A, " + std::string(500, '(') + "1" + std::string(500, ')') + ", 2)";
  const StarlarkCall call = top_level_calls(StarlarkFile(doubling, "f")).at(0);
  EXPECT_EQ(call.string("0") + call.string("1") + call.string("2"), "2");
}

TEST(PinUrl, ARepositoryIsKnownInEachSpelling) {
  EXPECT_EQ(repository_of("https://codeload.github.com/a/x/tar.gz/1"), "https://github.com/a/x");
  EXPECT_EQ(repository_of("https://gitlab.invalid/a/x/-/archive/1/x.zip"),
            "https://gitlab.invalid/a/x");
  EXPECT_EQ(repository_of("https://files.invalid/x.tar.gz"), "");
  EXPECT_EQ(revision_of("https://github.com/a/x/archive/refs/tags/v1.2.tar.gz"), "v1.2");
  EXPECT_TRUE(same_repository("git@github.com:ROCm/xla.git", "https://github.com/rocm/xla/"));
  EXPECT_FALSE(same_repository("https://github.com/openxla/xla", "https://github.com/ROCm/xla"));
}

TEST(PatchStrip, EachLevelGivesTheSamePaths) {
  for (const std::size_t strip : {0UL, 1UL, 2UL}) {
    const std::string text = fmt::format(
        "diff --git {0}top {1}top\n--- {0}top\n+++ {1}top\n@@ -1,2 +1,2 @@\n--- x/y\n+++ x/y\n "
        "same\n"
        "--- /dev/null\r\n+++ \"{1}d/new\\tfile\"\r\n@@ -0,0 +1 @@\r\n+x\r\n"
        "diff --git {0}d/tool {1}d/tool\nold mode 100644\nnew mode 100755\n",
        diff_prefix('a', strip), diff_prefix('b', strip));
    const Patch patch = Patch::parse(text, "f", strip);
    EXPECT_THAT(patch.paths(), ElementsAre("d/new\tfile", "d/tool", "top")) << strip;
    EXPECT_EQ(patch.files.at(0).hunks.at(0).lines.at(0).text, "-- x/y");
  }
}

}  // namespace jaxstack
