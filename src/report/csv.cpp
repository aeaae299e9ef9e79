// `report --format csv`: writes one table, which is the kernels unless --by names another.
#include <fmt/format.h>

#include "report/report.h"
#include "report/wording.h"
#include "schema/tables.h"

namespace lmprof::report {
namespace {

std::string field(const analysis::Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:.6f}", *number);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  const auto* name = std::get_if<std::string>(&value);
  if (name == nullptr) return {};
  std::string text = printable(*name);
  // A spreadsheet would run such a name as a formula.
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

}  // namespace

void write_csv(std::ostream& out, const analysis::Summary& summary, const Options& options) {
  const analysis::Table table = schema::table_by(options.by.value_or("kernel"), summary);
  for (const analysis::Column& column : table.columns) {
    out << column.key << (&column == &table.columns.back() ? '\n' : ',');
  }
  for (const auto& row : table.rows) {
    for (const analysis::Value& cell : row)
      out << field(cell) << (&cell == &row.back() ? '\n' : ',');
  }
}

}  // namespace lmprof::report
