// A report or an experiment's result as a list of blocks. It is built once, and can be written as
// text, Markdown or HTML.
#pragma once

#include <ostream>
#include <string>
#include <variant>
#include <vector>

#include "analysis/table.h"

namespace lmprof::report {

// The main result, in a sentence.
struct Verdict {
  std::string text;
};
struct Heading {
  std::string text;
};
// Starts a part of the document. To save height, the text format shows only a blank line for it.
struct Section {
  std::string title;  // may be empty
};
struct Paragraph {
  std::string text;
};
enum class Tone { kPlain, kQuiet, kWarning };
// A short paragraph. In text, no blank line separates it from the block before.
struct Remark {
  std::string text;
  Tone tone = Tone::kPlain;
};
// A remark that stands out, such as a finding.
struct Callout {
  std::string title;
  std::string body;  // may be empty
};
struct List {
  std::vector<std::string> items;
};
// A main figure, such as {"Decode", "12.3 tokens/s", "64 tokens"}.
struct Headline {
  std::string label;
  std::string value;
  std::string detail;

  std::string sentence() const { return label + ": " + value + ", " + detail + "."; }
};
struct Headlines {
  std::vector<Headline> lines;
};
// A table that has, in text, a bar beside each row.
struct BarChart {
  analysis::Table table;
  std::vector<double> percents;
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
  using Block = std::variant<Verdict, Heading, Section, Paragraph, Remark, Callout, List, Headlines,
                             BarChart, Code, analysis::Table, Plot>;

  std::string title;
  std::vector<Block> blocks;

  void add(Block block) { blocks.push_back(std::move(block)); }
  // add_remark skips an empty text, and add_table skips a table without rows.
  void add_remark(const std::string& text, Tone tone = Tone::kPlain);
  void add_table(const std::string& heading, const analysis::Table& table);
  void add_notes(const std::vector<std::string>& notes);
};

// `format` is text, md or html.
void write_document(std::ostream& out, std::string_view format, const Document& document,
                    bool colour);

}  // namespace lmprof::report
