// Helpers that build a Document, and the choice of its writer by format name.
#include "report/document.h"

#include <algorithm>

#include "report/document/formats.h"

namespace lmprof::report {

Plot::Axis Plot::axis(double Point::*coordinate) const {
  Axis axis{points.front().*coordinate, points.front().*coordinate};
  for (const Point& point : points)
    axis = {std::min(axis.low, point.*coordinate), std::max(axis.high, point.*coordinate)};
  if (y_starts_at_zero && coordinate == &Point::y) axis.low = 0;
  if (axis.low == axis.high) axis = {axis.low - 1, axis.high + 1};
  return axis;
}

void Document::add_remark(const std::string& text, Tone tone) {
  if (!text.empty()) add(Remark{text, tone});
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
  out << (format == "html" ? page_of(document)
          : format == "md" ? markdown_of(document)
                           : plain_text_of(document, colour));
}

}  // namespace lmprof::report
