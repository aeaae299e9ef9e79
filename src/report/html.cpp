// The report as one page that needs no network. html/ holds its sources.
#include "report/html/page_data.h"
#include "report/report.h"

namespace lmprof::report {

// Made by lmprof_embed.
extern const char kPageHtml[];
extern const char kPageStyle[];
extern const char kPageScript[];
extern const char kD3[];

namespace {

// Only "<" can end a script element, and JSON has it only inside strings.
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
