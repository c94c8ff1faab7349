#include "binary/search_path_edit.h"

#include <dlfcn.h>

#include "test_support.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Real libraries from the real linkers: `outer` throws and catches, and needs `deps/libinner.so`.
class SearchPathEdit : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const std::string linker = std::string("ld.") + GetParam();
    if (!Inherited::of_process().find_program(linker)) GTEST_SKIP() << "needs " << linker;
  }

  fs::path link(const Strings& flags, const std::string& extra = "") const {
    write_file(folder / "inner.c", "int inner(void) { return 40; }");
    write_file(folder / "outer.cc",
               R"(extern "C" int inner(); static char big[3 << 20]; )" + extra + R"(
        extern "C" int outer() { try { throw 2; } catch (int n) { return n + inner() + big[n]++; } })");
    fs::create_directories(folder / "deps");
    output_of({target_tool("gcc"), "-shared", "-fPIC", folder / "inner.c", "-o",
               folder / "deps/libinner.so"});
    Strings argv = {target_tool("g++"),
                    std::string("-fuse-ld=") + GetParam(),
                    "-shared",
                    "-fPIC",
                    folder / "outer.cc",
                    "-L",
                    folder / "deps",
                    "-linner",
                    "-o",
                    folder / "built.so"};
    append(argv, flags);
    output_of(argv);
    return folder / "built.so";
  }

  fs::path edit(const fs::path& built, const SearchPath& wanted) const {
    const ElfFile library(built);
    const File copy = File::create(folder / "edited.so", 0755);
    const std::string digest =
        copy_with_edits(File::open(built), plan_search_path(library, wanted), copy);
    EXPECT_EQ(digest, sha256_of(copy));
    EXPECT_EQ(ElfFile(copy.path()).search_path(), wanted);
    EXPECT_TRUE(same_apart_from_search_path(library, ElfFile(copy.path())));
    EXPECT_EQ(Runner().query({{"readelf", "--all", copy.path()}}).err, "");
    return copy.path();
  }

  static int call(const fs::path& library) {
    void* handle = dlopen(library.c_str(), RTLD_NOW);
    if (handle == nullptr) return -1;
    const int result = reinterpret_cast<int (*)()>(dlsym(handle, "outer"))();
    dlclose(handle);
    return result;
  }

  TempFolder folder;
  SearchPath deps = {DT_RUNPATH, "$ORIGIN/deps"};
};

TEST_P(SearchPathEdit, AddsAPathWhereThereWasNone) {
  const fs::path built = link({});
  EXPECT_EQ(call(built), -1);
  const fs::path edited = edit(built, deps);
  EXPECT_EQ(call(edited), 42);
  EXPECT_EQ(output_of({"patchelf", "--print-rpath", edited}), "$ORIGIN/deps\n");
}

TEST_P(SearchPathEdit, OverwritesAPathThatFitsAndTurnsRpathIntoRunpath) {
  const fs::path built = link({"-Wl,--disable-new-dtags,-rpath,/a/long/way/from/here"});
  const fs::path edited = edit(built, deps);
  EXPECT_EQ(fs::file_size(edited), fs::file_size(built));
  EXPECT_EQ(call(edited), 42);
}

TEST_P(SearchPathEdit, GrowsAShortPath) {
  EXPECT_EQ(call(edit(link({"-Wl,-rpath,/a"}), deps)), 42);
}

TEST_P(SearchPathEdit, RemovesAPath) {
  EXPECT_EQ(call(edit(link({"-Wl,-rpath,$ORIGIN/deps"}), {})), -1);
}

TEST_P(SearchPathEdit, SparesASymbolThatSharesThePathsTail) {
  EXPECT_EQ(call(edit(link({"-Wl,-O2,-rpath,/1234567/outer"}), deps)), 42);
}

TEST_P(SearchPathEdit, RecognisesPatchelfsWorkButNotStripsOrOtherCode) {
  const fs::path built = link({"-g"});
  fs::copy_file(built, folder / "patched.so");
  output_of({"patchelf", "--set-rpath", std::string(300, 'x'), folder / "patched.so"});
  EXPECT_TRUE(same_apart_from_search_path(ElfFile(built), ElfFile(folder / "patched.so")));
  output_of({target_tool("strip"), built, "-o", folder / "stripped.so"});
  EXPECT_FALSE(same_apart_from_search_path(ElfFile(built), ElfFile(folder / "stripped.so")));
  fs::rename(link({}, "int data = 1;"), folder / "one.so");
  EXPECT_FALSE(same_apart_from_search_path(ElfFile(link({"-Wl,--build-id=none"}, "int data = 2;")),
                                           ElfFile(folder / "one.so")));
}

TEST_P(SearchPathEdit, DamagedFilesGiveAnErrorOrAResult) {
  const std::string sound = read_file(link({"-Wl,-rpath,/a"}));
  std::mt19937 random(4);
  int refused = 0;
  for (int round = 0; round < 400; ++round) {
    std::string bytes =
        sound.substr(0, round % 4 == 0 ? random() % sound.size() + 1 : sound.size());
    for (int flip = 0; flip < 6; ++flip) {
      const std::size_t near_edge = random() % std::min<std::size_t>(bytes.size(), 1500);
      bytes[flip % 2 == 0 ? near_edge : bytes.size() - 1 - near_edge] = static_cast<char>(random());
    }
    write_file(folder / "damaged.so", bytes);
    const std::string result = error_of([&] {
      const ElfFile library(folder / "damaged.so");
      plan_search_path(library, deps);
      same_apart_from_search_path(library, library);
    });
    refused += result == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, 100);
}

INSTANTIATE_TEST_SUITE_P(Linkers, SearchPathEdit, testing::Values("bfd", "gold", "lld"));

}  // namespace
}  // namespace jaxstack
