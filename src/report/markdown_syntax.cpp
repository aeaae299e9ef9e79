#include "report/markdown_syntax.h"

#include "report/wording.h"

namespace lmprof::report {

using analysis::ColumnKind;

std::string markdown_text(const std::string& text) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const auto is_word = [&](std::size_t at) {
      return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
    };
    // An underscore inside a word means nothing to Markdown, and op names are full of them.
    const bool is_special =
        text[index] == '_'
            ? !is_word(index - 1) || !is_word(index + 1)
            : std::string_view("\\`*[]<>|&~$").find(text[index]) != std::string::npos;
    if (is_special || (index == 0 && text[0] == '#')) result += '\\';
    result += text[index];
  }
  return result;
}

void write_markdown_table(std::ostream& out, const analysis::Table& whole) {
  const analysis::Table table = without_idle_columns(whole);
  for (const analysis::Column& column : table.columns)
    out << "| " << markdown_text(column.title) << ' ';
  out << "|\n";
  for (const auto& column : table.columns)
    out << (column.kind == ColumnKind::kText ? "|---" : "|--:");
  out << "|\n";
  for (const auto& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      out << "| " << markdown_text(cell_text(row[column], table.columns[column].kind)) << ' ';
    }
    out << "|\n";
  }
  out << '\n';
}

}  // namespace lmprof::report
