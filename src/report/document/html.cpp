// Renders a Document as one HTML page with no script. It shares the HTML report's style sheet.
#include <fmt/format.h>

#include "report/document/formats.h"
#include "report/wording.h"

namespace lmprof::report {

extern const char kPageStyle[];  // html/style.css, embedded by the build

namespace {

constexpr char kHead[] = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>
{1}
pre {{ margin-bottom: 0; padding: 10px; white-space: pre-wrap; font: 13px var(--mono); background: var(--well); border-radius: 7px; }}
td {{ max-width: none; }}
svg {{ max-width: 640px; }}
</style>
</head>
<body>
<main>
<header><span class="brand">{0}</span></header>
<section>
)";

std::string html_text(std::string_view text) {
  std::string result;
  for (const char character : text)
    result += character == '<' ? "&lt;" : character == '&' ? "&amp;" : std::string(1, character);
  return result;
}

struct HtmlWriter {
  std::string operator()(const Verdict& verdict) const {
    return "<h1>" + html_text(printable(verdict.text)) + "</h1>\n";
  }
  std::string operator()(const Heading& heading) const {
    return "</section>\n<section>\n<h2>" + html_text(printable(heading.text)) + "</h2>\n";
  }
  std::string operator()(const Paragraph& paragraph) const {
    return "<p>" + html_text(printable(paragraph.text)) + "</p>\n";
  }
  std::string operator()(const Section& section) const { return (*this)(Heading{section.title}); }
  std::string operator()(const Remark& remark) const { return (*this)(Paragraph{remark.text}); }
  std::string operator()(const Callout& callout) const {
    return (*this)(List{{callout.title, callout.body}});
  }
  std::string operator()(const List& list) const {
    std::string html;
    for (const std::string& item : list.items) html += (*this)(Paragraph{item});
    return html;
  }
  std::string operator()(const Headlines& headlines) const {
    List list;
    for (const Headline& line : headlines.lines) list.items.push_back(line.sentence());
    return (*this)(list);
  }
  std::string operator()(const BarChart& chart) const { return (*this)(chart.table); }
  std::string operator()(const Code& code) const {
    return "<pre>" + html_text(printable_lines(code.text)) + "</pre>\n";
  }

  std::string operator()(const analysis::Table& whole) const {
    const analysis::Table table = without_uninformative_columns(whole);
    const auto cell = [&](const char* tag, std::size_t column, const std::string& text) {
      const bool is_text = table.columns[column].kind == analysis::ColumnKind::kText;
      return fmt::format("<{0}{1}>{2}</{0}>", tag, is_text ? "" : " class=\"number\"",
                         html_text(text));
    };
    std::string html = "<div class=\"scroll\"><table><thead><tr>";
    for (std::size_t column = 0; column < table.columns.size(); ++column)
      html += cell("th", column, table.columns[column].title);
    html += "</tr></thead><tbody>\n";
    for (const auto& row : table.rows) {
      html += "<tr>";
      for (std::size_t column = 0; column < row.size(); ++column)
        html += cell("td", column, cell_text(row[column], table.columns[column].kind));
      html += "</tr>\n";
    }
    return html + "</tbody></table></div>\n";
  }

  std::string operator()(const Plot& plot) const {
    const Plot::Axis across = plot.axis(&Plot::Point::x);
    const Plot::Axis up = plot.axis(&Plot::Point::y);
    const auto x_at = [](double fraction) { return 70 + 410 * fraction; };
    const auto y_at = [](double fraction) { return 230 - 195 * fraction; };
    std::string svg =
        fmt::format(R"(<svg viewBox="0 0 520 280" role="img"><text class="title" y="14">{}</text>)"
                    R"(<text class="title" x="275" y="272" text-anchor="middle">{}</text>)",
                    html_text(plot.y_title), html_text(plot.x_title));
    for (const double part : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      svg += fmt::format(R"(<line class="grid" x1="60" x2="500" y1="{0}" y2="{0}"/>)"
                         R"(<text x="54" y="{0}" dy="4" text-anchor="end">{1}</text>)"
                         R"(<text x="{2}" y="252" text-anchor="middle">{3}</text>)",
                         y_at(part), figure(up.low + part * (up.high - up.low)), x_at(part),
                         figure(across.low + part * (across.high - across.low)));
    }
    std::string line;
    std::string marks;
    for (const Plot::Point& point : plot.points) {
      const double x = x_at(across.fraction(point.x));
      const double y = y_at(up.fraction(point.y));
      if (point.is_on_line) line += fmt::format("{:.1f},{:.1f} ", x, y);
      marks +=
          fmt::format(R"svg(<circle cx="{0:.1f}" cy="{1:.1f}" r="4" fill="var(--{2})"/>)svg"
                      R"(<text class="halo" x="{0:.1f}" y="{1:.1f}" dx="6" dy="-6">{3}</text>)",
                      x, y, point.is_on_line ? "accent" : "other", html_text(point.label));
    }
    return svg + R"svg(<polyline class="line" stroke="var(--accent)" points=")svg" + line + "\"/>" +
           marks + "</svg>\n";
  }
};

}  // namespace

std::string page_of(const Document& document) {
  std::string page =
      fmt::format(kHead, html_text(document.title), static_cast<const char*>(kPageStyle));
  for (const Document::Block& block : document.blocks) page += std::visit(HtmlWriter(), block);
  return page + "</section>\n</main>\n</body>\n</html>\n";
}

}  // namespace lmprof::report
