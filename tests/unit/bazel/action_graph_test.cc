#include "bazel/action_graph.h"

#include <sstream>

#include "bazel/json_reader.h"
#include "bazel/options.h"
#include "test_support.h"
#include "util/json.h"

namespace jaxstack {
namespace {

constexpr std::string_view kAnswer =
    R"({"artifacts": [{"id": 2, "pathFragmentId": 2, "isTreeArtifact": true}],
  "actions": [{"mnemonic": "TemplateExpand", "templateContent": "/* )"
    "\xa9"
    R"( ]} \" */", "substitutions": [{"key": "@A@"}]}, {
    "targetId": 1, "mnemonic": "CppLink", "arguments": ["cc", "@p", "-DA\u003d)"
    "\xc3\xa9\xa9"
    R"(", "@q"], "environmentVariables": [{"key": "A"}, {"value": "b", "key": "B"}],
    "paramFiles": [{"execPath": "p", "arguments": ["-o", ""]}],
    "inputDepSetIds": [1], "outputIds": [2], "primaryOutputId": 2}],
  "targets": [{"id": 1, "label": "//:a", "ruleClassId": 1}],
  "depSetOfFiles": [{"id": 1, "transitiveDepSetIds": [2]}, {"id": 2, "directArtifactIds": [2]}],
  "pathFragments": [{"id": 2, "label": "a", "parentId": 1}, {"id": 1, "label": "out"}]})";

ActionGraph graph_in(std::string_view text, ActionCommand& last) {
  std::istringstream answer{std::string(text)};
  return ActionGraph::read(answer, [&](const std::string&, const ActionCommand& command) {
    last = command;
    return command.arguments.size();
  });
}

TEST(ActionGraph, KeepsBytesThatAreNotUtf8) {
  ActionCommand command;
  const ActionGraph graph = graph_in(kAnswer, command);
  EXPECT_THAT(command.arguments, ElementsAre("cc", "-o", "", "-DA=\xc3\xa9\xa9", "@q"));
  EXPECT_EQ(command.env, (Variables{{"A", ""}, {"B", "b"}}));
  const ActionGraph::Node& link = graph.actions.at(1);
  EXPECT_EQ(link.command, 5);
  EXPECT_EQ(graph.labels.at(link.target), "//:a");
  EXPECT_EQ(graph.paths.at(link.primary_output), "out/a");
  EXPECT_THAT(graph.inputs_of(link), ElementsAre(2));
}

TEST(ActionGraph, RefusesAnAnswerThatIsCutShortOrAbsurd) {
  Strings answers = {"[]", "{} {}", R"({"artifacts": [{"id": 99999999999}]})",
                     R"({"artifacts": [{"id": 1, "pathFragmentId": 1}],
                         "pathFragments": [{"id": 1, "parentId": 1}]})"};
  for (std::size_t size = 0; size < kAnswer.size(); ++size)
    answers.emplace_back(kAnswer.substr(0, size));
  ActionCommand command;
  for (const std::string& answer : answers)
    EXPECT_THAT(error_of([&] { graph_in(answer, command); }), HasSubstr("cannot read")) << answer;
}

TEST(JsonReader, ReadsStringsAsNlohmannWritesThemAcrossItsBuffers) {
  const Strings pieces = {"a", "\"", "\\", "\n", "\x01", "=", "/", "\xc3\xa9", "\xf0\x9f\x98\x80"};
  std::mt19937 random(1);
  Strings written(8000);
  for (std::string& text : written) {
    while (random() % 12 != 0) text += pieces[random() % pieces.size()];
  }
  for (const bool is_ascii : {false, true}) {
    std::istringstream stream(Json(written).dump(1, ' ', is_ascii));
    JsonReader json(stream);
    Strings read;
    json.array([&] { read.push_back(json.string()); });
    EXPECT_EQ(read, written);
  }
}

TEST(HotCacheOptions, ComeWithACacheUnlessOutputsAreToStayOnAServer) {
  const auto has_them = [](const Strings& options, bool is_hot_by_default = false) {
    return !hot_cache_options(options, is_hot_by_default).empty();
  };
  EXPECT_FALSE(has_them({"--disk_cache=a", "--disk_cache="}, true));
  EXPECT_TRUE(has_them({"--disk_cache=a", "--remote_download_minimal"}));
  EXPECT_TRUE(has_them({"--remote_cache=a"}));
  EXPECT_FALSE(has_them({"--remote_cache=a", "--remote_download_outputs=toplevel"}));
  EXPECT_FALSE(has_them({"--remote_executor=a"}));
  EXPECT_TRUE(has_them({"--remote_executor=a", "--remote_download_minimal"}, true));
}

}  // namespace
}  // namespace jaxstack
