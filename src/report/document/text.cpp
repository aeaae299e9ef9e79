// Renders a Document as text for a terminal of 80 columns, with optional colour.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <utility>

#include "report/document/formats.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

constexpr std::size_t kScreenWidth = 80;
// Parameters of the terminal's escape sequence for styles.
constexpr std::string_view kBold = "1";
constexpr std::string_view kDim = "2";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kBoldYellow = "1;33";

class TextWriter {
 public:
  TextWriter(bool colour, bool unicode) : colour_(colour), unicode_(unicode) {}

  void operator()(const Verdict& verdict) {
    start_block();
    print_wrapped(verdict.text, kBold);
  }
  void operator()(const Heading& heading) {
    start_block();
    print(heading.text, kBold);
    follows_heading_ = true;
  }
  void operator()(const Section&) { start_block(); }
  void operator()(const Paragraph& paragraph) {
    start_block();
    print_wrapped(paragraph.text);
  }
  void operator()(const Remark& remark) {
    print_wrapped(remark.text, remark.tone == Tone::kQuiet     ? kDim
                               : remark.tone == Tone::kWarning ? kYellow
                                                               : "");
  }
  void operator()(const Callout& callout) {
    print_wrapped(callout.title, kBoldYellow);
    if (!callout.body.empty()) print("  " + wrap(printable(callout.body), kScreenWidth - 2));
  }
  void operator()(const List& list) {
    start_block();
    for (const std::string& item : list.items) print_wrapped(item, kDim);
  }
  void operator()(const Headlines& headlines) {
    std::vector<TextRow> rows;
    rows.reserve(headlines.lines.size());
    for (const auto& [label, value, detail] : headlines.lines)
      rows.push_back({label, value, detail});
    start_block();
    for (const std::string& line : align_columns(rows, std::vector(3, Align::kLeft)))
      print(line, kBold);
  }
  void operator()(const BarChart& chart) {
    constexpr std::size_t kLongestBar = 24;
    std::vector<std::string> lines = align_columns(chart.table);
    const std::size_t room = kScreenWidth - std::min(kScreenWidth, lines[0].size() + 2);
    for (std::size_t row = 0; row < chart.percents.size(); ++row)
      lines[row + 1] =
          join({lines[row + 1], bar(chart.percents[row], std::min(kLongestBar, room))}, "  ");
    print_table(lines);
  }
  void operator()(const Code& code) {
    start_block();
    text_ += printable_lines(code.text);
  }
  void operator()(const analysis::Table& table) {
    print_table(align_columns(without_uninformative_columns(table)));
  }
  void operator()(const Plot& plot) { (*this)(Code{drawn(plot)}); }

  const std::string& text() const { return text_; }

 private:
  // Leaves one blank line after the block before, unless that is this block's heading.
  void start_block() {
    if (!std::exchange(follows_heading_, false) && !text_.empty() && !text_.ends_with("\n\n"))
      text_ += '\n';
  }

  void print(const std::string& line, std::string_view style = {}) {
    text_ +=
        colour_ && !style.empty() ? fmt::format("\x1b[{}m{}\x1b[0m\n", style, line) : line + '\n';
  }

  void print_wrapped(const std::string& text, std::string_view style = {}) {
    print(wrap(printable(text), kScreenWidth), style);
  }

  void print_table(const std::vector<std::string>& lines) {
    start_block();
    for (const std::string& line : lines) print(line, &line == lines.data() ? kBold : "");
  }

  std::string bar(double percent, std::size_t cells) const {
    constexpr std::array<const char*, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const auto eighths = static_cast<std::size_t>(
        std::lround(std::clamp(percent, 0.0, 100.0) / 100 * static_cast<double>(cells) * 8));
    if (!unicode_) return std::string((eighths + 4) / 8, '#');
    std::string text;
    for (std::size_t cell = 0; cell < eighths / 8; ++cell) text += "█";
    return text + kEighths[eighths % 8];
  }

  bool colour_;
  bool unicode_;
  bool follows_heading_ = false;
  std::string text_;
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
  // Points on the line are drawn last, so that no other point hides them.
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

std::string plain_text_of(const Document& document, bool colour, bool unicode) {
  TextWriter writer(colour, unicode);
  for (const Document::Block& block : document.blocks) std::visit(writer, block);
  return writer.text();
}

}  // namespace lmprof::report
