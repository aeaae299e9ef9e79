// A document for a terminal.
#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "report/document/formats.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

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

}  // namespace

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

std::string plain_text_of(const Document& document, bool colour) {
  std::string text;
  for (const Document::Block& block : document.blocks)
    text += std::visit(TextWriter{colour}, block);
  return text;
}

}  // namespace lmprof::report
