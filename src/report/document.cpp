#include "report/document.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "report/markdown_text.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

std::string printable_lines(const std::string& text) {
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) result += printable(line) + '\n';
  return result;
}

std::string drawn(const Plot& plot) {
  constexpr int kWidth = 56;
  constexpr int kHeight = 10;
  const Plot::Axis across = plot.axis(&Plot::Point::x);
  const Plot::Axis up = plot.axis(&Plot::Point::y);
  std::vector<std::string> rows(kHeight, std::string(kWidth, ' '));
  // Those on the line come last, and so on top.
  for (const bool on_line : {false, true}) {
    for (const Plot::Point& point : plot.points) {
      if (point.is_on_line != on_line) continue;
      const std::string mark = (on_line ? "*" : "o") + point.label;
      rows[std::lround((1 - up.fraction(point.y)) * (kHeight - 1))].replace(
          std::lround(across.fraction(point.x) * (kWidth - 1)), mark.size(), mark);
    }
  }
  std::string text = plot.y_title + '\n';
  for (int row = 0; row < kHeight; ++row) {
    rows[row].erase(rows[row].find_last_not_of(' ') + 1);
    text += fmt::format("{:>9} |{}\n",
                        row == 0             ? figure(up.high)
                        : row == kHeight - 1 ? figure(up.low)
                                             : "",
                        rows[row]);
  }
  return text + fmt::format("{:10}+{:-<{}}\n{:11}{:<9}{:^{}}{:>9}\n", "", "", kWidth, "",
                            figure(across.low), plot.x_title, kWidth - 18, figure(across.high));
}

struct TextWriter {
  static constexpr std::size_t kWidth = 80;
  bool colour;

  std::string bold(const std::string& text) const {
    return colour ? "\x1b[1m" + text + "\x1b[0m" : text;
  }
  std::string operator()(const Verdict& verdict) const {
    return bold(wrap(printable(verdict.text), kWidth)) + "\n\n";
  }
  std::string operator()(const Heading& heading) const { return bold(heading.text) + '\n'; }
  std::string operator()(const Paragraph& paragraph) const {
    return wrap(printable(paragraph.text), kWidth) + "\n\n";
  }
  std::string operator()(const Code& code) const { return printable_lines(code.text) + '\n'; }
  std::string operator()(const analysis::Table& table) const {
    return join(line_up(without_idle_columns(table)), "\n") + "\n\n";
  }
  std::string operator()(const Plot& plot) const { return drawn(plot) + '\n'; }
};

struct MarkdownWriter {
  std::string operator()(const Verdict& verdict) const {
    return "**" + markdown_text(printable(verdict.text)) + "**\n\n";
  }
  std::string operator()(const Heading& heading) const {
    return "### " + markdown_text(heading.text) + "\n\n";
  }
  std::string operator()(const Paragraph& paragraph) const {
    return markdown_text(printable(paragraph.text)) + "\n\n";
  }
  std::string operator()(const Code& code) const {
    std::string fence = "```";
    while (code.text.find(fence) != std::string::npos) fence += '`';
    return fence + '\n' + printable_lines(code.text) + fence + "\n\n";
  }
  std::string operator()(const analysis::Table& table) const {
    std::ostringstream text;
    write_markdown_table(text, table);
    return text.str();
  }
  std::string operator()(const Plot& plot) const { return (*this)(Code{drawn(plot)}); }
};

}  // namespace

Plot::Axis Plot::axis(double Point::*coordinate) const {
  Axis axis{points.front().*coordinate, points.front().*coordinate};
  for (const Point& point : points)
    axis = {std::min(axis.low, point.*coordinate), std::max(axis.high, point.*coordinate)};
  if (y_starts_at_zero && coordinate == &Point::y) axis.low = 0;
  if (axis.low == axis.high) axis = {axis.low - 1, axis.high + 1};
  return axis;
}

void Document::add_table(const std::string& heading, const analysis::Table& table) {
  if (table.rows.empty()) return;
  add(Heading{heading});
  add(table);
}

void Document::add_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) add(Paragraph{note});
}

void write_document(std::ostream& out, std::string_view format, const Document& document,
                    bool colour) {
  if (format == "html") return write_page(out, document);
  std::string text = format == "md" ? "## " + document.title + "\n\n" : "";
  for (const Document::Block& block : document.blocks)
    text += format == "md" ? std::visit(MarkdownWriter(), block)
                           : std::visit(TextWriter{colour}, block);
  if (text.ends_with("\n\n")) text.pop_back();
  out << text;
}

}  // namespace lmprof::report
