// The result of an experiment, put together once and written as text, Markdown or a page.
#pragma once

#include <ostream>
#include <string>
#include <variant>
#include <vector>

#include "analysis/table.h"

namespace lmprof::report {

struct Verdict {
  std::string text;
};
struct Heading {
  std::string text;
};
struct Paragraph {
  std::string text;
};
struct Code {
  std::string text;  // never wrapped, so that it can be pasted
};

struct Plot {
  struct Point {
    double x = 0;
    double y = 0;
    std::string label;
    bool is_on_line = false;
  };
  std::string x_title;
  std::string y_title;
  std::vector<Point> points;  // from left to right
  bool y_starts_at_zero = false;

  struct Axis {
    double low;
    double high;
    double fraction(double value) const { return (value - low) / (high - low); }
  };
  Axis axis(double Point::*coordinate) const;
};

struct Document {
  using Block = std::variant<Verdict, Heading, Paragraph, Code, analysis::Table, Plot>;

  std::string title;
  std::vector<Block> blocks;

  void add(Block block) { blocks.push_back(std::move(block)); }
  // Nothing, if the table has no rows.
  void add_table(const std::string& heading, const analysis::Table& table);
  void add_notes(const std::vector<std::string>& notes);
};

// `format` is text, md or html.
void write_document(std::ostream& out, std::string_view format, const Document& document,
                    bool colour);

}  // namespace lmprof::report
