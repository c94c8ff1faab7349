#include "util/file.h"

#include "test_support.h"
#include "util/json.h"

namespace jaxstack {

TEST(File, WritingNeverGoesThroughAHardLink) {
  const TempFolder folder;
  write_file(folder / "a", "old");
  fs::create_hard_link(folder / "a", folder / "link");
  write_file(folder / "a", "new");
  write_file(folder / "staged", "newer");
  move_into_place(folder / "staged", folder / "a");
  EXPECT_EQ(read_file(folder / "a"), "newer");
  EXPECT_EQ(read_file(folder / "link"), "old");
  EXPECT_THAT(list_directory(folder.path()), ElementsAre(folder / "a", folder / "link"));
}

TEST(File, EndlessInputIsRefused) {
  EXPECT_THAT(error_of([] { read_file("/dev/zero", 1024); }), HasSubstr("larger than the limit"));
}

TEST(File, TextReadsAlikeFromEveryEditor) {
  const TempFolder folder;
  write_file(folder / "a", "\xef\xbb\xbfone\r\n\r\ntwo\n");
  EXPECT_EQ(read_text(folder / "a"), "one\n\ntwo\n");
  EXPECT_THAT(read_lines(folder / "a"), ElementsAre("one", "two"));
  EXPECT_EQ(read_text(folder / "absent"), "");
}

TEST(File, PathsResolveAndShorten) {
  EXPECT_EQ(resolve_path("/a/b", "../c/"), "/a/c");
  EXPECT_EQ(resolve_path("/a", "~/x"), fs::path(Inherited::of_process().get("HOME")) / "x");
  EXPECT_EQ(relative_inside("/a/b/c", "/a"), "b/c");
  EXPECT_EQ(relative_inside("/ab", "/a"), "/ab");
  EXPECT_TRUE(lies_in("/a", "/a"));
  EXPECT_FALSE(lies_in("", "/a"));
  EXPECT_FALSE(lies_in("b", "/a"));
}

TEST(State, DamageReadsAsAbsentAndALaterFormatIsRefused) {
  const TempFolder folder;
  write_file(folder / "state", "{\"version\": 1, \"cut");
  EXPECT_FALSE(load_state(folder / "state", 1));
  save_state(folder / "state", 2, Json::object());
  EXPECT_THAT(error_of([&] { load_state(folder / "state", 1); }), HasSubstr("upgrade jaxstack"));
}

TEST(State, AnAnswerIsKeptUntilItsKeyChanges) {
  const TempFolder folder;
  const AnswerCache cache(folder.path(), true);
  int calls = 0;
  const auto compute = [&] { return Json(++calls); };
  EXPECT_EQ(cache.get("name", "key", compute), 1);
  EXPECT_EQ(cache.get("name", "key", compute), 1);
  EXPECT_EQ(cache.get("name", "other", compute), 2);
}

}  // namespace jaxstack
