#include "binary/loader.h"

#include <set>

#include "host/system_loader.h"
#include "test_support.h"

namespace jaxstack {
namespace {

// Opens each argument, and prints whether that worked and then what is loaded.
constexpr const char* kOpener = R"(
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
int show(struct dl_phdr_info* info, size_t size, void* data) { return puts(info->dlpi_name) < 0; }
int main(int count, char** words) {
  for (int i = 1; i < count; ++i) printf("%s %s\n", dlopen(words[i], RTLD_LAZY) ? "ok" : "no", words[i]);
  return dl_iterate_phdr(show, 0);
})";

// Folders with some copies each of a few libraries, which need later ones.
class LibraryTrees : public testing::Test {
 protected:
  static constexpr int kNames = 5;

  void SetUp() override {
    write_file(root_ / "opener.c", kOpener);
    for (const std::string tags : {"disable", "enable"}) {
      output_of({"gcc", root_ / "opener.c", "-o", root_ / tags, "-ldl",
                 fmt::format("-Wl,--{}-new-dtags,-rpath,$ORIGIN/tree/d0", tags)});
    }
    for (int i = 0; i < kNames; ++i) {
      const std::string stem = root_ / std::to_string(i);
      write_file(stem + ".c", fmt::format("int f{};", i));
      write_file(stem + ".new", fmt::format("OLD {{}}; NEW {{ f{}; }};", i));
      write_file(stem + ".old", fmt::format("OLD {{ f{}; }};", i));
      output_of({"gcc", "-c", "-fPIC", stem + ".c", "-o", stem + ".o"});
      link(i, root_ / name(i), ".new", {});
    }
  }

  static std::string name(int number) { return fmt::format("libgenerated{}.so", number); }

  void link(int number, const fs::path& output, const std::string& script, const Strings& more) {
    const std::string stem = root_ / std::to_string(number);
    fs::create_directories(output.parent_path());
    Strings argv = {"ld",          "-shared",    stem + ".o",
                    "-soname",     name(number), "--version-script",
                    stem + script, "-o",         output};
    append(argv, more);
    output_of(argv);
  }

  std::string random_path(bool relative) {
    Strings entries;
    for (std::size_t left = random_() % 3 + 1; left > 0; --left) {
      const Strings starts = {root_ / "tree", "$ORIGIN/..", "${ORIGIN}/.."};
      entries.push_back(fmt::format("{}/d{}", starts[relative ? random_() % 3 : 0], random_() % 4));
    }
    return join(entries, ":");
  }

  // Returns the path of the copy.
  std::string add_copy(int number, const std::string& folder) {
    Strings flags;
    for (int later = number + 1; later < kNames; ++later) {
      if (random_() % 3 != 0) continue;
      flags.push_back(root_ / name(later));
      if (random_() % 2 == 0) flags.push_back(fmt::format("--undefined=f{}", later));
    }
    if (random_() % 4 != 0) {
      append(flags, {random_() % 2 == 0 ? "--enable-new-dtags" : "--disable-new-dtags", "-rpath",
                     random_path(true)});
    }
    const fs::path file = root_.path() / "tree" / folder / name(number);
    link(number, file, random_() % 6 == 0 ? ".old" : ".new", flags);
    return file;
  }

  Strings grow_tree() {
    fs::remove_all(root_ / "tree");
    for (int number = 2; number < kNames; ++number) {
      for (const std::string folder : {"d0", "d1", "d2", "d3", "d1/glibc-hwcaps/x86-64-v2"}) {
        if (random_() % 5 < 2) continue;
        const std::string file = add_copy(number, folder);
        std::string content = read_file(file);
        if (random_() % 12 == 0) content[offsetof(Elf64_Ehdr, e_machine)] = EM_RISCV & 0x7f;
        write_file(file, random_() % 25 == 0 ? "not a library" : content);
      }
    }
    return {add_copy(0, "top"), add_copy(1, "top")};
  }

  std::string in_tree(const std::string& line) const {
    return line.starts_with((root_ / "tree").string()) ? fs::canonical(line).string() : "";
  }

  TempFolder root_;
  std::mt19937 random_{7};
};

TEST_F(LibraryTrees, TheResolverAgreesWithTheRealLoader) {
  LoaderSetup setup = system_loader_setup(Runner(), root_ / "enable");
  std::map<int, int> outcomes;
  for (int round = 0; round < 80; ++round) {
    const Strings tops = grow_tree();
    const fs::path program = root_ / (round % 2 == 0 ? "enable" : "disable");
    setup.library_path = random_() % 2 == 0 ? random_path(false) : "";

    std::set<std::string> real = {""};
    const Command command = {
        {program, tops[0], tops[1]}, {}, {{"LD_LIBRARY_PATH", setup.library_path}}};
    for (const std::string& line : split(Runner().query_or_throw(command, "no opener"), "\n")) {
      real.insert(line.starts_with("ok ") || line.starts_with("no ") ? line : in_tree(line));
    }

    DiskLibraries disk;
    Loader loader(setup, disk.lookup(), ElfFile(program).header().e_machine);
    ASSERT_THAT(loader.start(program, {}).faults, IsEmpty());
    std::set<std::string> ours = {""};
    for (const std::string& top : tops) {
      const LoadResult result = loader.open(top);
      ours.insert((result.faults.empty() ? "ok " : "no ") + top);
      ++outcomes[result.faults.empty() ? -1 : static_cast<int>(result.faults[0].kind)];
      if (!result.faults.empty()) continue;
      ours.insert(in_tree(top));
      for (const Binding& binding : result.bindings) ours.insert(in_tree(binding.found.path));
    }
    ASSERT_EQ(ours, real) << "round " << round;
  }
  EXPECT_EQ(outcomes.size(), 4) << "success and each kind of fault must occur";
}

}  // namespace
}  // namespace jaxstack
