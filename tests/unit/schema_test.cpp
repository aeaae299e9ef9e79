// Formats and the manual follow the declarations in src/schema.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "export/export.h"
#include "report/report.h"
#include "schema/exports.h"
#include "schema/json_report.h"
#include "schema/tables.h"
#include "unit/scratch_trace.h"

namespace lmprof::schema {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// The manual's reference tables

std::string grouping_reference() {
  std::string text;
  for (const Grouping& grouping : groupings()) {
    text +=
        fmt::format("\n### `--by {}`\n\nA row for each {}.\n\n", grouping.name, grouping.row_is);
    text += "| Column | Title | Unit | Meaning |\n|---|---|---|---|\n";
    for (const auto& [key, title, kind, unit, meaning] : grouping.make({}).columns)
      text += fmt::format("| `{}` | {} | {} | {} |\n", key, title, unit, meaning);
  }
  return text;
}

std::string split_reference() {
  std::string text = "\n| Part | Is |\n|---|---|\n";
  for (const Field& part : split_schema().fields())
    text += fmt::format("| {} | {} |\n", part.column.title, part.column.meaning);
  return text;
}

// `listed` has the path under which each kind of object was first listed, by its rows.
std::string field_rows(const Fields& fields, const std::string& prefix,
                       std::map<std::string, std::string>& listed) {
  std::string text;
  for (const Field& field : fields) {
    const std::string path = prefix + field.column.key;
    std::string meaning = field.column.meaning;
    std::string members;
    if (!field.members.empty()) {
      std::map<std::string, std::string> none;
      const auto [first, is_new] = listed.try_emplace(field_rows(field.members, "", none), path);
      const char* step = path == "phases"                         ? ".NAME."
                         : field.unit.name == std::string("list") ? "[]."
                                                                  : ".";
      if (is_new) members = field_rows(field.members, path + step, listed);
      if (!is_new) meaning += ". Fields as in `" + first->second + "`";
    }
    text += fmt::format("| `{}` | {} | {} |\n{}", path, field.unit.name, meaning, members);
  }
  return text;
}

std::string field_reference(const char* heading, const Fields& fields) {
  std::map<std::string, std::string> listed;
  return fmt::format("\n| {} | Unit | Meaning |\n|---|---|---|\n{}", heading,
                     field_rows(fields, "", listed));
}

std::string relation_reference(const std::vector<const AnyRelation*>& relations) {
  std::string text;
  for (const AnyRelation* relation : relations) {
    text += fmt::format("\n### `{}`\n\nA row for each {}.\n{}", relation->name, relation->row_is,
                        field_reference("Column", relation->fields));
  }
  return text;
}

void expect_generated(const std::string& page, const char* part, const std::string& reference) {
  std::ifstream file(page);
  ASSERT_TRUE(file) << "Run this test from the repository's root, to find " << page;
  std::string text{std::istreambuf_iterator<char>(file), {}};
  const std::string opening = fmt::format("<!-- Generated from src/schema: {} -->\n", part);
  ASSERT_THAT(text, HasSubstr(opening));
  const std::size_t begin = text.find(opening) + opening.size();
  const std::size_t end = text.find("<!-- End of the generated part -->", begin);
  ASSERT_NE(end, std::string::npos);

  const std::string wanted = reference + '\n';
  if (std::getenv("LMPROF_UPDATE_DOCS") != nullptr) {
    std::ofstream(page) << text.replace(begin, end - begin, wanted);
    return;
  }
  EXPECT_TRUE(text.substr(begin, end - begin) == wanted)
      << page << " is stale (" << part << "). Regenerate it with:\n"
      << "LMPROF_UPDATE_DOCS=1 build/release/tests/unit_tests --gtest_filter='Manual.*'";
}

TEST(Manual, ListsTheDeclaredColumns) {
  expect_generated("docs/reference/report.md", "split", split_reference());
  expect_generated("docs/reference/report.md", "groupings", grouping_reference());
  expect_generated("docs/reference/report.md", "json",
                   field_reference("Field", json_report_schema().fields()));
  expect_generated("docs/tasks/sql.md", "sql", relation_reference(sql_tables().all()));
  expect_generated("docs/tasks/python.md", "data frames", relation_reference(data_frames().all()));
}

// A new column

// Adds a declaration to a schema for as long as it lives, as a line in rows.cpp would.
template <class Row>
class AddedColumn {
 public:
  AddedColumn(const Schema<Row>& schema, const Declaration<Row>& column)
      : schema_(const_cast<Schema<Row>*>(&schema)), before_(schema) {
    *schema_ = {before_, column};
  }
  ~AddedColumn() { *schema_ = before_; }

 private:
  Schema<Row>* schema_;
  Schema<Row> before_;
};

class NewColumn : public ::testing::Test {
 protected:
  // Every row has this value, which no other column could give.
  static constexpr char kValue[] = "kumquat";

  NewColumn() {
    trace_.phase("prefill", 0, 1000, {{"prefill", 0, 4}});
    trace_.span(trace_.phase("decode", 1000, 2000, {{"decode", 4}}), "product", 1000, 1500);
    summary_ = trace_.summarize();
  }

  template <class Row>
  static Declaration<Row> fruit() {
    return {"fruit_key", "Fruit title", kText, [](const Row&) { return kValue; }, "a fruit"};
  }

  std::string reported(const char* format, const std::optional<std::string>& by = {}) const {
    std::ostringstream out;
    report::write_report(out, format, summary_, {.by = by});
    return out.str();
  }

  std::string exported(const char* format) const {
    trace::Reader reader(trace_.file.path());
    std::ostringstream out;
    analysis::play_timeline(reader, *exporters::make_sink(format, out));
    return out.str();
  }

  void expect_in_tables(const char* by) const {
    for (const auto& [format, heading] : {std::pair{"text", "Fruit title"},
                                          {"md", "Fruit title"},
                                          {"html", "Fruit title"},
                                          {"csv", "fruit_key"},
                                          {"json", "fruit_key"}}) {
      EXPECT_THAT(reported(format, by), AllOf(HasSubstr(heading), HasSubstr(kValue))) << format;
    }
    EXPECT_THAT(grouping_reference(), HasSubstr("| `fruit_key` | Fruit title | text | a fruit |"));
  }

  testing::ScratchTrace trace_;
  analysis::Summary summary_;
};

TEST_F(NewColumn, OfTokensShowsInEveryFormatAndTheManual) {
  const AddedColumn added(token_schema(), fruit<analysis::TokenRow>());
  expect_in_tables("token");
  EXPECT_THAT(exported("sqlite"), AllOf(HasSubstr("fruit_key TEXT"), HasSubstr(kValue)));
  EXPECT_THAT(exported("tables"),
              HasSubstr(R"({"name":"fruit_key","type":"string","values":["kumquat")"));
  EXPECT_THAT(relation_reference(sql_tables().all()), HasSubstr("a fruit"));
  EXPECT_THAT(relation_reference(data_frames().all()), HasSubstr("a fruit"));
}

TEST_F(NewColumn, OfKernelsAlsoShowsInTheWholeReport) {
  const AddedColumn added(kernel_schema(), fruit<analysis::KernelTotal>());
  expect_in_tables("kernel");
  EXPECT_EQ(Json::parse(reported("json"))["kernels"][0]["fruit_key"], kValue);
  EXPECT_THAT(reported("html"), HasSubstr(kValue));
  EXPECT_THAT(exported("tables"), HasSubstr(kValue));
  EXPECT_THAT(field_reference("Field", json_report_schema().fields()),
              HasSubstr("| `kernels[].fruit_key` | text | a fruit |"));
}

TEST_F(NewColumn, OfTheSplitShowsForBatchesAndEachRunOfAPhase) {
  phase_schema();  // is built once, from the split's columns, and must not keep this test's
  const AddedColumn added(split_schema(), fruit<analysis::TimeSplit>());
  expect_in_tables("batch");
  for (const char* format : {"sqlite", "tables"}) EXPECT_THAT(exported(format), HasSubstr(kValue));
  EXPECT_THAT(reported("html"), HasSubstr("Fruit title"));
}

// Scripts may pick columns by their places, so new ones must come after these.

std::string keys_of(const std::vector<analysis::Column>& columns) {
  std::string keys;
  for (const analysis::Column& column : columns) keys += column.key + ' ';
  return keys;
}

TEST(ColumnOrder, OfCsvIsKept) {
  const std::string figures = "count total_ms ms_per_token percent queueing timed_steps ";
  const std::string split = "kernels_ms transfers_ms device_idle_ms host_ms unobserved_ms ";
  const std::map<std::string, std::string> after_segment = {
      {"op", "phase op backend " + figures},
      {"kernel", "phase name node layer op device backend " + figures + "shapes "},
      {"layer", "phase layer device " + figures},
      {"backend", "phase backend device " + figures},
      {"thread", "phase backend thread work_ms wait_ms wait_percent "},
      {"token",
       "phase token sequence depth end_ms latency_ms evaluation_ms sampling_ms energy_j cpu_mhz "
       "gpu_mhz temperature_c "},
      {"batch", "phase begin_ms tokens sequences depth total_ms " + split},
      {"request",
       "request sequence begin_ms queued_ms reused_tokens prompt_tokens generated_tokens "
       "first_token_ms total_ms prefill_ms decode_ms sampling_ms prefill_j generation_j encode_ms "
       "drafts accepted_drafts "},
      {"roofline",
       "phase op backend total_ms gflops_per_second gigabytes_per_second percent_of_limit bound "},
      {"phase", "phase count tokens total_ms " + split + "energy_j "},
      {"gpu", "phase device kernels busy_ms idle_ms launch_delay_ms transfers transfer_bytes "},
      {"transfer", "phase name device count bytes total_ms "},
      {"sensor", "phase quantity subject unit total mean min max "}};
  for (const auto& [by, keys] : after_segment)
    EXPECT_THAT(keys_of(table_by(by, {}).columns), StartsWith("segment " + keys));
  EXPECT_THAT(keys_of(table_by("marker", {}).columns), StartsWith("name count total_ms domain "));
}

TEST(ColumnOrder, OfSqlIsKept) {
  const char* const run = "kernel phase track begin_ns duration_ns wait_ns launch inner_ns ";
  std::map<std::string, std::string> kept = {
      {"phases", "id name segment begin_ns duration_ns paused_ns tokens depth untouched "},
      {"tokens", "segment token sequence depth is_first end_ms latency_ms energy_j "},
      {"kernels", "id name op layer node device backend shapes sizes "},
      {"kernel_runs", run},
      {"worker_runs", run},
      {"spans", "kind name phase track begin_ns duration_ns bytes launch domain "},
      {"samples", "track time_ns value "},
      {"tracks", "id pid process tid name "},
      {"facts", "segment key value "}};
  const SqlTables tables = sql_tables();
  for (const AnyRelation* table : tables.all()) {
    std::string keys;
    for (const Field& field : table->fields) keys += field.column.key + ' ';
    EXPECT_THAT(keys, StartsWith(kept[table->name]));
  }
}

}  // namespace
}  // namespace lmprof::schema
