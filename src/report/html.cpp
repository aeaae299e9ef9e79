// `report --format html`: writes one page that needs no network, by filling a template with the
// style sheet, the data and the scripts. Their sources are in html/.
#include "report/html/page_data.h"
#include "report/report.h"

namespace lmprof::report {

// The files of html/ and the D3 library, embedded by the build (cmake/Embed.cmake).
extern const char kPageHtml[];
extern const char kPageStyle[];
extern const char kPageScript[];
extern const char kD3[];

namespace {

// Escapes JSON for a <script> element. Only "<" can end that element, and JSON has it only inside
// strings, where an escape may replace it.
std::string safe_in_script(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  for (const char character : json) {
    if (character == '<') {
      text += "\\u003c";
    } else {
      text += character;
    }
  }
  return text;
}

}  // namespace

void write_html(std::ostream& out, const analysis::Summary& summary, const Options& options) {
  std::string_view rest = kPageHtml;
  const auto fill = [&](std::string_view slot, std::string_view text) {
    const std::size_t place = rest.find(slot);
    out << rest.substr(0, place) << text;
    rest.remove_prefix(place + slot.size());
  };
  fill("{{style}}", kPageStyle);
  fill("{{data}}", safe_in_script(page_data(summary, options)));
  fill("{{d3}}", kD3);
  fill("{{script}}", kPageScript);
  out << rest;
}

}  // namespace lmprof::report
