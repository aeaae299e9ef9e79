#include "report/report.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <sstream>

#include "export/export.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "unit/scratch_trace.h"

namespace lmprof::report {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string report_on_kernel_named(const std::string& name, std::string_view format) {
  testing::ScratchTrace trace;
  trace.span(trace.phase("decode", 0, 1000, {{"decode"}}), name, 0, 500);
  std::ostringstream out;
  write_report(out, format, trace.summarize(), {.by = "kernel"});
  return out.str();
}

TEST(Report, NamesStayText) {
  EXPECT_THAT(report_on_kernel_named("a\x1b[2J\xc2\x9b", "text"), HasSubstr("a?[2J??"));
  EXPECT_THAT(report_on_kernel_named("a|<b>_c", "md"), HasSubstr(R"(a\|\<b\>\_c)"));
  EXPECT_THAT(report_on_kernel_named("=cmd(\"a\",b)", "csv"), HasSubstr(R"x("'=cmd(""a"",b)")x"));
  const auto json = nlohmann::json::parse(report_on_kernel_named("é\xff", "json"));
  EXPECT_EQ(json["kernels"][0]["name"], "é\ufffd");
}

TEST(Report, AnEmptyTraceGivesNoTable) {
  testing::ScratchTrace trace;
  for (const char* format : {"text", "md"}) {
    std::ostringstream out;
    write_report(out, format, trace.summarize(), {});
    EXPECT_THAT(out.str(), HasSubstr("Nothing was observed"));
    EXPECT_THAT(out.str(), Not(HasSubstr("Total ms")));
  }
}

TEST(Report, TheOverviewExplainsFewerFindingsToFitOneScreen) {
  testing::ScratchTrace trace;
  trace.span(trace.phase("decode", 0, 1000, {{"decode"}}), "product", 0, 500);
  auto with_findings_of = [summary = trace.summarize()](std::size_t lines) mutable {
    std::string message;
    for (std::size_t line = 0; line < lines; ++line) message.append(70, 'x').append(" ");
    summary.findings = {{"one", "First", message, "Mend the first."},
                        {"two", "Second", message, "Mend the second."}};
    std::ostringstream out;
    write_report(out, "text", summary, {});
    return out.str();
  };
  EXPECT_THAT(with_findings_of(2), HasSubstr("the second."));
  const std::string shortened = with_findings_of(16);
  EXPECT_LE(std::ranges::count(shortened, '\n'), 40);
  EXPECT_THAT(shortened, HasSubstr("Second"));
  EXPECT_THAT(shortened, Not(HasSubstr("the second.")));
  EXPECT_THAT(shortened, HasSubstr("--format md"));
  EXPECT_THAT(with_findings_of(50), HasSubstr("the second."));
}

TEST(Report, ATimeTooShortToPrintIsNotShownAsZero) {
  EXPECT_EQ(figure(0.0001), "<0.001");
  EXPECT_EQ(figure(1234.56), "1234.6");
}

TEST(ChromeExport, LinksALaunchToItsKernelAndKeepsCounters) {
  testing::ScratchTrace trace;
  const trace::TrackId queue = trace.writer.intern(trace::Track{trace::TrackKind::kQueue, 0, 7, 1});
  trace.writer.write(trace::Launch{trace.thread, trace.writer.intern("enqueue"), 0, 5, 1000, 500});
  trace.writer.write(trace::KernelSpan{queue, trace.kernel("gemm"), 0, 5, 4000, 2500});
  trace.writer.write(trace::Counter{trace.thread, trace.writer.intern("load"), {}, 0, 0.5});
  trace.writer.flush();
  trace::Reader reader(trace.file.path());
  std::ostringstream out;
  analysis::play_timeline(reader, *exporters::make_chrome_sink(out));

  std::map<std::string, nlohmann::json> last_of_kind;
  const auto exported = nlohmann::json::parse(out.str());
  for (const auto& event : exported["traceEvents"]) last_of_kind[event["ph"]] = event;
  EXPECT_EQ(last_of_kind["X"]["dur"], 2.5);
  EXPECT_EQ(last_of_kind["s"]["id"], last_of_kind["f"]["id"]);
  EXPECT_NE(last_of_kind["s"]["tid"], last_of_kind["f"]["tid"]);
  EXPECT_EQ(last_of_kind["C"]["args"]["value"], 0.5);
}

TEST(Report, ALongNameKeepsItsEndsAndTheColumnsTheirPlaces) {
  std::istringstream lines(
      report_on_kernel_named("gemm<" + std::string(100'000, 'x') + ", 7>", "text"));
  std::string titles;
  std::string row;
  std::getline(std::getline(lines, titles), row);
  ASSERT_EQ(row.find("MUL_MAT"), titles.find("Op"));
  EXPECT_THAT(row, ::testing::ContainsRegex(R"(gemm<x+\.\.\.x+, 7>)"));
}

TEST(Report, LongNamesThatDifferOnlyInTheMiddleStayWhole) {
  const std::string end(40, 'x');
  analysis::Table table{{{"name", "Kernel"}, {"op", "Op"}}};
  for (const char* middle : {"add", "mul"}) {
    std::string name = end;
    table.rows.push_back({name.append(middle).append(end), std::string("op")});
  }
  EXPECT_THAT(align_columns(table),
              ::testing::ElementsAre(HasSubstr("Kernel"), HasSubstr("xaddx"), HasSubstr("xmulx")));
}

TEST(Report, TextIsCutBetweenCharacters) {
  EXPECT_EQ(shortened("ééééééé", 5), "éé...");
  EXPECT_EQ(shortened("ééééé", 5), "ééééé");
  EXPECT_EQ(without_middle("abéééééééééyz", 9), "abé...éyz");
}

TEST(Report, ColumnsLineUpByTheWidthOnATerminal) {
  EXPECT_THAT(align_columns({{"注意力", "1"}, {"cafe\u0301", "2"}, {"matmul", "3"}},
                            {Align::kLeft, Align::kRight}),
              ::testing::ElementsAre("注意力  1", "cafe\u0301    2", "matmul  3"));
}

TEST(Report, TextIsCutToItsWidthOnATerminal) {
  EXPECT_EQ(shortened("注意力机制", 10), "注意力机制");
  EXPECT_EQ(shortened("注意力机制", 8), "注意...");
  EXPECT_EQ(shortened("e\u0301e\u0301abcd", 5), "e\u0301e\u0301...");
  EXPECT_EQ(without_middle("一二三四五六七八", 9), "一...七八");
  EXPECT_EQ(without_middle("一二三四五六七八", 12), "一二...七八");
}

TEST(Report, ControlCharactersAndInvalidBytesAreNotPrinted) {
  EXPECT_EQ(printable("注\x1b\x7f\u009b\xff\xed\xa0\x80é\xe6\xb3"), "注????????é??");
}

TEST(Report, AFindingsTitleAndANoteStayText) {
  testing::ScratchTrace trace;
  trace.phase("decode", 0, 1000, {{"decode"}});
  analysis::Summary summary = trace.summarize();
  summary.findings = {{"cpu-fallback", "Nothing ran on \x1b[2J"}};
  summary.recording.notes = {"# Heading"};
  for (const char* format : {"text", "md"}) {
    std::ostringstream out;
    write_report(out, format, summary, {});
    EXPECT_THAT(out.str(), HasSubstr("Nothing ran on ?"));
    EXPECT_THAT(out.str(), Not(HasSubstr("> #")));
  }
}

}  // namespace
}  // namespace lmprof::report
