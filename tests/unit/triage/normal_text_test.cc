#include "test_support.h"
#include "triage/dumps.h"
#include "triage/reports.h"

namespace jaxstack {
namespace {

constexpr const char* kOlderHlo = R"hlo(HloModule jit_f, is_scheduled=true

fused_computation.7 {
  p.3 = f32[2]{0} parameter(0)
  ROOT copy = f32[2]{0} copy(f32[2]{0} p.3), metadata={op_name="a}b" source_line=3}
} // fused_computation.7

ENTRY main.10 {
  Arg_0.1 = f32[2]{0} parameter(0)
  fusion = f32[2]{0} fusion(Arg_0.1), kind=kLoop, calls=fused_computation.7
  ROOT sub.4 = f32[2]{0} subtract(fusion, Arg_0.1)
}
)hlo";

constexpr const char* kNewerHlo = R"hlo(HloModule jit_f

FileLocations
1 {file_name_id=1 line=12}

%fused (x: f32[2]) -> f32[2] {
  %x = f32[2]{0} parameter(0)
  ROOT %copy.9 = f32[2]{0} copy(%x), metadata={stack_frame_id=2}
}

ENTRY %main.1 (v.1: f32[2]) -> f32[2] {
  %v.1 = f32[2]{0} parameter(0)
  %copy_fusion = f32[2]{0} fusion(%v.1), kind=kLoop, calls=%fused
  ROOT %subtract.0 = f32[2]{0} subtract(%copy_fusion, /*index=1*/%v.1)
}
)hlo";

Strings changed_lines(const NormalText& before, const NormalText& after) {
  Strings lines = split(diff_texts(before, after), "\n");
  std::erase_if(lines, [](const std::string& line) { return line[0] != '+' && line[0] != '-'; });
  return lines;
}

}  // namespace

TEST(NormalText, NamesAndMetadataOfTwoReleasesAreNoDifferenceButTheOrderOfOperandsIs) {
  EXPECT_EQ(NormalText::of_hlo(kOlderHlo).lines, NormalText::of_hlo(kNewerHlo).lines);
  const NormalText swapped =
      NormalText::of_hlo(replace_all(kOlderHlo, "(fusion, Arg_0.1)", "(Arg_0.1, fusion)"));
  EXPECT_THAT(changed_lines(NormalText::of_hlo(kNewerHlo), swapped),
              ElementsAre(HasSubstr("subtract(%fusion.0, %parameter.0)"),
                          HasSubstr("subtract(%parameter.0, %fusion.0)")));
}

TEST(NormalText, AnAddedLineDoesNotShowInThoseThatItRenumbers) {
  const auto program = [](int first, const std::string& extra) {
    std::string text =
        "module @f {\n  func.func public @main(%arg0: tensor<f32> loc(\"x\")) {\n" + extra;
    for (int at = first; at < first + 6; ++at)
      text += fmt::format("    %{} = stablehlo.add %arg0, %arg0 : tensor<{}xf32> loc(#loc{})\n", at,
                          at - first, at);
    return NormalText::of_stablehlo(text + "  }\n}\n");
  };
  EXPECT_EQ(program(0, ""), program(5, ""));
  EXPECT_THAT(changed_lines(program(0, ""),
                            program(1, "    %0 = stablehlo.add %arg0, %arg0 : tensor<f32>\n")),
              ElementsAre(HasSubstr("%add.0 = ")));
}

TEST(NormalText, LlvmFunctionsMayComeInAnyFileAndOrder) {
  const std::string first =
      "; ModuleID = 'a'\ndefine ptr @add_fusion.1(ptr %0) #0 {\n  br label %7\n7: ; preds = %1\n  "
      "%8 = load ptr, ptr %0, !noalias !4\n  ret ptr %8\n}\n";
  const std::string second = "define void @b() {\n  ret void\n}\n!4 = !{}\n";
  const std::string renamed =
      replace_all(replace_all(replace_all(first, "7", "loop"), "!4", "!9"), "n.1", "n.22");
  EXPECT_EQ(NormalText::of_llvm({first + second}).lines,
            NormalText::of_llvm({second, renamed}).lines);
  EXPECT_NE(NormalText::of_llvm({first}),
            NormalText::of_llvm({replace_all(first, "ret ptr %8", "ret ptr %0")}));
}

TEST(NormalText, DamagedDumpsAreReadAndEqualThemselves) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text = round % 2 == 0 ? kOlderHlo : kNewerHlo;
    for (int edit = 0; edit < 6; ++edit)
      text.replace(random() % text.size(), random() % 9,
                   random_text(random, "%@=\"\\(){}[],:; \n/*!#a.1", 5));
    text += "define a\nfunc.func @\n]   HLO pass \n";
    for (const NormalText& listing :
         {NormalText::of_hlo(text), NormalText::of_stablehlo(text), NormalText::of_llvm({text})}) {
      ASSERT_EQ(listing.lines.size(), listing.bare.size());
      ASSERT_EQ(diff_texts(listing, listing), "");
      ASSERT_EQ(changed_lines({}, listing).size(), listing.lines.size());
    }
  }
}

TEST(PassLog, APassLastsUntilTheNextLineOfEitherLogger) {
  const PassLog log = PassLog::parse(
      "I1230 23:59:59.900000 7 hlo_pass_pipeline.cc:208]   HLO pass tidy up\n"
      "I1230 23:59:59.900000 7 hlo_pass_pipeline.cc:299] Running HLO pass pipeline on module "
      "jit_f: tidy up\n"
      "I1230 23:59:59.950000 7 hlo_pass_pipeline.cc:208]   HLO pass dce\n"
      "2026-12-31 00:00:00.200000: I xla/hlo_pass_pipeline.cc:176]   HLO pass cse\n");
  EXPECT_THAT(log.seconds, ElementsAre(testing::Pair("dce", testing::DoubleNear(0.25, 1e-6))));
  EXPECT_EQ(std::tuple(log.pipelines, log.last, log.runs.size()),
            std::tuple(Strings{"tidy up"}, "cse", 3U));
}

TEST(TriageReport, ArraysOfConstantsAreLeftOutForOthers) {
  EXPECT_EQ(without_constants("%c = stablehlo.constant dense<[1, 2]> : tensor<2xi32>\n%d = "
                              "dense<1>\n+ %e = f32[2] constant({5, 6})"),
            "%c = stablehlo.constant dense<[... : tensor<2xi32>\n%d = dense<1>\n+ %e = f32[2] "
            "constant({...");
}

}  // namespace jaxstack
