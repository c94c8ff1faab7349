#include "wheel/record.h"

#include "test_support.h"
#include "util/hash.h"
#include "wheel/installed.h"
#include "wheel/wheel_file.h"

namespace jaxstack {

TEST(Record, ReadsQuotesAndWindowsLineEnds) {
  EXPECT_THAT(parse_record("\"a,\"\"b\",h,1\r\n\r\nRECORD,,"),
              ElementsAre(RecordEntry{"a,\"b", "h", "1"}, RecordEntry{"RECORD", "", ""}));
}

TEST(Record, RandomRowsReadBackAndAreWhatPythonWrites) {
  std::mt19937 random(5);
  Record record(300);
  for (RecordEntry& entry : record) {
    entry.path = "p" + random_text(random, "a/,\" \n", 8);
    entry.set_content(sha256(entry.path), random());
  }
  EXPECT_EQ(parse_record(format_record(record)), record);
  const std::string rewrite =
      "import csv, io, sys; csv.writer(sys.stdout, lineterminator='\\n')"
      ".writerows(csv.reader(io.StringIO(sys.argv[1])))";
  EXPECT_EQ(output_of({"python3", "-c", rewrite, format_record(record)}), format_record(record));
}

TEST(Installed, ContentsLeaveOutWhatInstallersAdd) {
  const Record record = parse_record(
      "p/a.py,h,1\np/__pycache__/a.pyc,h,1\n../../bin/tool,h,1\np-1.dist-info/INSTALLER,h,1\n"
      "p-1.dist-info/METADATA,h,1\np-1.dist-info/RECORD,,\n");
  EXPECT_THAT(keys_of(wheel_contents(record)), ElementsAre("p-1.dist-info/METADATA", "p/a.py"));
}

TEST(Installed, NamesAndVersionsComeFromEitherKindOfFolder) {
  const TempFolder site;
  write_file(site / "Old.egg-info/PKG-INFO", "Name: Old\r\nVersion: 3\r\n");
  const auto described = [&](const std::string& folder) {
    const InstalledDistribution found(site / folder);
    return found.name() + " " + found.version();
  };
  EXPECT_EQ(described("ml_dtypes-0.5+a.1.dist-info"), "ml-dtypes 0.5+a.1");
  EXPECT_EQ(described("six-1.16.0-py3.11.egg-info"), "six 1.16.0");
  EXPECT_EQ(described("Old.egg-info"), "old 3");
  EXPECT_THAT(InstalledDistribution::find(site.path(), "*"), IsEmpty());
}

TEST(Installed, ModulesBelowANamespaceAreDotted) {
  EXPECT_THAT(
      keys_of(top_level_modules({"jax_plugins/xla_rocm7/__init__.py", "jax_plugins/xla_rocm7/x.so",
                                 "bare/_m.so", "one.py", "p-1.dist-info/x.py"})),
      ElementsAre("bare._m", "jax_plugins.xla_rocm7", "one"));
}

TEST(WheelFile, NamesAreNormalized) {
  EXPECT_EQ(requirement_name("Jax_ROCm7.pjrt[x]>=1; python_version>'3'"), "jax-rocm7-pjrt");
}

TEST(WheelFile, OtherFilesAreRefused) {
  const TempFolder folder;
  write_file(folder / "a.whl", "not a zip");
  EXPECT_THAT(error_of([&] { WheelInfo::read(folder / "a.whl"); }), HasSubstr("not a valid wheel"));
}

}  // namespace jaxstack
