#include "prebuilt/command_database.h"

#include "test_support.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

class Database : public testing::Test {
 protected:
  Database() { write_file(source, "const char* name = __FILE__ NAME;\n"); }

  std::vector<CompileJob> jobs_in(const std::string& text) {
    write_file(root / "build/db.json", text);
    return CommandDatabase(root / "build/db.json", {root / "cache", true})
        .jobs_for({}, {source})[source];
  }
  static Json entry(const Json& command) {
    return {{"directory", ".."},
            {"file", "src/a.cc"},
            {command.is_array() ? "arguments" : "command", command}};
  }
  // Between the compiler and the flags that a graft adds.
  std::string flags_of(const std::string& command) {
    const Strings words = jobs_in(Json::array({entry(command)}).dump()).at(0).action.arguments;
    return shell_join({words.begin() + 1, words.end()});
  }
  std::string fault_of(const std::string& text) {
    return error_of([&] { jobs_in(text); });
  }

  TempFolder folder;
  fs::path root = fs::canonical(folder.path());
  fs::path source = root / "src/a.cc";
};

TEST_F(Database, ItsJobCompilesWithTheSourceAsItWasSpelt) {
  const auto jobs =
      jobs_in("\xef\xbb\xbf[\r\n" +
              entry(R"(ccache g++ -O2 '-DNAME=" b"' -o a.o -c ./src/a.cc)").dump() + "]\r\n");
  ASSERT_EQ(jobs.size(), 1);
  Runner().query_or_throw(jobs[0].command({"-c", jobs[0].source, "-o", root / "out.o"}), "compile");
  EXPECT_THAT(read_file(root / "out.o"), HasSubstr("./src/a.cc b"));
  EXPECT_FALSE(fs::exists(root / "a.o"));
}

TEST_F(Database, OutputsGoInEverySpelling) {
  EXPECT_EQ(flags_of("g++ src/a.cc -O2 -oa.o -MFa.d -MD -MP -MTa.o"), "-O2");
  EXPECT_EQ(flags_of("g++ -c -MT a.o -MMD -MF a.d -O2 -Wp,-MD,a.d -o a.o -- src/a.cc src/b.cc"),
            "-O2");
  EXPECT_EQ(flags_of("env A=1 g++ -include b.cc -Xclang -opaque -D X -c"),
            "-include b.cc -Xclang -opaque -D X");
}

TEST_F(Database, ResponseFilesAreRead) {
  write_file(root / "outer", "-O2 @inner\r\n-o a.o");
  write_file(root / "inner", "'-DA=b c' -c src/a.cc");
  EXPECT_EQ(flags_of("g++ @outer -g"), "-O2 '-DA=b c' -g");
  write_file(root / "inner", "@outer");
  EXPECT_THAT(error_of([&] { flags_of("g++ @outer"); }), HasSubstr("names itself"));
}

TEST_F(Database, AFileHasEachOfItsWaysOnce) {
  write_file(root / "other/a.cc", "");
  fs::create_symlink(source, root / "link.cc");
  const Json entries = {
      entry("g++ -DA -o 1.o src/a.cc"),
      entry("g++ -DA -o 2.o src/a.cc"),
      {{"directory", root}, {"file", root / "link.cc"}, {"command", "g++ link.cc"}},
      {{"directory", root}, {"file", "other/a.cc"}, {"command", "g++ other/a.cc"}}};
  const auto jobs = jobs_in(entries.dump());
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[1].source, "link.cc");
  EXPECT_THAT(jobs_in("[]"), IsEmpty());
}

TEST_F(Database, FaultsAreNamed) {
  const auto fault_of_command = [&](const Json& command) {
    return fault_of(Json::array({entry(command)}).dump());
  };
  EXPECT_THAT(fault_of(""), HasSubstr("not a JSON list"));
  EXPECT_THAT(fault_of("[\n{\"directory\": \".\"}]"), HasSubstr("without `file` ends in line 2"));
  EXPECT_THAT(fault_of(R"([{"directory": "/no/such", "file": "src/a.cc"}])"),
              HasSubstr("/no/such"));
  EXPECT_THAT(fault_of_command(Json::array({1})), HasSubstr("neither `arguments`"));
  EXPECT_THAT(fault_of_command("g++ 'a"), HasSubstr("quote open"));
  EXPECT_THAT(fault_of_command("g++ @gone"), HasSubstr("gone is missing"));
  EXPECT_THAT(fault_of_command("no-such-compiler src/a.cc"), HasSubstr("no such program"));
  EXPECT_THAT(fault_of_command("g++ -x cuda src/a.cc"),
              AllOf(HasSubstr("device code"), HasSubstr("--no-prebuilt")));
}

TEST_F(Database, EntriesAreFoundAmongAnyJsonAndNoPartOfItIsAccepted) {
  std::mt19937 random(3);
  const auto noise = [&] { return random_text(random, "\"\\[]{},: \na", 12); };
  for (int round = 0; round < 100; ++round) {
    const std::string flag = "-DA=" + noise();
    Json wanted = entry(Json::array({"g++", flag, "src/a.cc"}));
    wanted["x" + noise()] = {{{"file", noise()}}, noise(), 1.5, nullptr};
    const Json other = {{"file", "b" + noise()}, {"command", noise()}};
    const std::string text = Json{other, wanted, other}.dump(round % 3 - 1);
    EXPECT_EQ(jobs_in(text).at(0).action.arguments.at(1), flag) << text;
    EXPECT_THAT(fault_of(text.substr(0, 1 + random() % (text.size() - 1))), HasSubstr("cut short"));
  }
}

}  // namespace
}  // namespace jaxstack
