// Renders a Document as GitHub-flavoured Markdown.
#include <fmt/format.h>

#include <cctype>

#include "report/document/formats.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

// Escapes whatever Markdown would take for markup.
std::string markdown_text(const std::string& raw) {
  const std::string text = printable(raw);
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

// Renders one block, with a blank line after it.
struct MarkdownWriter {
  std::string operator()(const Verdict& verdict) const {
    return "**" + markdown_text(verdict.text) + "**\n\n";
  }
  std::string operator()(const Heading& heading) const {
    return "### " + markdown_text(heading.text) + "\n\n";
  }
  std::string operator()(const Section& section) const {
    return section.title.empty() ? "" : (*this)(Heading{section.title});
  }
  std::string operator()(const Paragraph& paragraph) const {
    return markdown_text(paragraph.text) + "\n\n";
  }
  std::string operator()(const Remark& remark) const {
    return (remark.tone == Tone::kWarning ? "> " : "") + markdown_text(remark.text) + "\n\n";
  }
  std::string operator()(const Callout& callout) const {
    return "**" + markdown_text(callout.title) + "**  \n" + markdown_text(callout.body) + "\n\n";
  }
  std::string operator()(const List& list) const {
    std::string text;
    for (const std::string& item : list.items) text += "- " + markdown_text(item) + '\n';
    return text + '\n';
  }
  std::string operator()(const Headlines& headlines) const {
    std::string text;
    for (const auto& [label, value, detail] : headlines.lines)
      text +=
          fmt::format("- {}: **{}** ({})\n", label, markdown_text(value), markdown_text(detail));
    return text + '\n';
  }
  std::string operator()(const BarChart& chart) const { return (*this)(chart.table); }
  std::string operator()(const Code& code) const {
    std::string fence = "```";
    while (code.text.find(fence) != std::string::npos) fence += '`';
    return fence + '\n' + printable_lines(code.text) + fence + "\n\n";
  }
  std::string operator()(const analysis::Table& whole) const {
    const analysis::Table table = without_uninformative_columns(whole);
    std::string text;
    for (const analysis::Column& column : table.columns)
      text += "| " + markdown_text(column.title) + ' ';
    text += "|\n";
    for (const analysis::Column& column : table.columns)
      text += column.kind == analysis::ColumnKind::kText ? "|---" : "|--:";
    text += "|\n";
    for (const auto& row : table.rows) {
      for (std::size_t column = 0; column < row.size(); ++column)
        text += "| " + markdown_text(cell_text(row[column], table.columns[column].kind)) + ' ';
      text += "|\n";
    }
    return text + '\n';
  }
  std::string operator()(const Plot& plot) const { return (*this)(Code{drawn(plot)}); }
};

}  // namespace

std::string markdown_of(const Document& document) {
  std::string text = "## " + document.title + "\n\n";
  for (const Document::Block& block : document.blocks) text += std::visit(MarkdownWriter(), block);
  text.pop_back();  // the blank line after the last block
  return text;
}

}  // namespace lmprof::report
