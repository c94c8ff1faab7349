#include "fork/repository.h"

namespace jaxstack {
namespace {

TEST(Git, InASubfolderEveryPathIsFromThatFolder) {
  const TestRepository repository;
  const std::string base = repository.start({{"top", "1\n"}, {"sub/a", "1\n"}, {"sub/b", "1\n"}});
  const std::string next =
      repository.commit(base, "Next", {{"top", "2\n"}, {"sub/a", "2\n"}, {"sub/b", ""}});
  fs::create_directory(repository.folder / "sub");
  const Git below = repository.git.in(repository.folder / "sub");
  EXPECT_THAT(paths_of(below.changes(base, next)), ElementsAre("a", "b"));
  EXPECT_EQ(below.with_paths(base, next, {"a", "b"}), repository.tree(next, {{"top", "1\n"}}));
  EXPECT_FALSE(fs::exists(below.index_file()));
}

TEST(Git, WhatADryRunPlansStaysOutOfTheRepository) {
  const TestRepository repository;
  const std::string base = repository.start({{"a", "1\n"}});
  const Runner dry = Runner::rehearsal();
  const Git planner = Git(dry, repository.folder.path()).for_planning();
  const std::string planned = planner.stand_in(planner.with_files(base, {{"a", {}}}), {base});
  EXPECT_TRUE(planner.in(repository.folder / ".git").is_ancestor(base, planned));
  EXPECT_EQ(repository.git.resolve(planned), "");
  const std::string made = repository.git.for_planning().stand_in(base, {base});
  EXPECT_EQ(repository.git.resolve(made), made);
}

}  // namespace
}  // namespace jaxstack
