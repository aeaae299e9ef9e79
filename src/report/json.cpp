// `report --format json`: writes the fields that schema/json_report.cpp declares, and the rows of
// `--by` if it is given.
#include "report/json_values.h"
#include "report/report.h"
#include "schema/json_report.h"
#include "schema/tables.h"

namespace lmprof::report {

Json json_of(const analysis::Table& table) {
  Json rows = Json::array();
  for (const auto& cells : table.rows) {
    Json& row = rows.emplace_back(Json::object());
    for (std::size_t place = 0; place < cells.size(); ++place) {
      const analysis::Column& column = table.columns[place];
      const Json value = json_of(cells[place]);
      const bool is_flag = column.kind == analysis::ColumnKind::kFlag && !value.is_null();
      row[column.key] = is_flag ? Json(value != 0) : value;
    }
  }
  return rows;
}

void write_json(std::ostream& out, const analysis::Summary& summary, const Options& options) {
  Json root = schema::json_report_schema().json(summary);
  if (options.by) {
    root["by"] = *options.by;
    root["rows"] = json_of(schema::table_by(*options.by, summary));
  }
  out << text_of(root);
}

}  // namespace lmprof::report
