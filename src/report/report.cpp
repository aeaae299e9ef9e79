// Maps each format name of `report --format` to the function that writes it.
#include "report/report.h"

#include <array>
#include <stdexcept>

namespace lmprof::report {
namespace {

struct Format {
  std::string_view name;
  void (*write)(std::ostream&, const analysis::Summary&, const Options&);
};

constexpr std::array<Format, 5> kFormats = {{{"text", write_text},
                                             {"json", write_json},
                                             {"md", write_markdown},
                                             {"csv", write_csv},
                                             {"html", write_html}}};

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

void write_report(std::ostream& out, std::string_view format, const analysis::Summary& summary,
                  const Options& options) {
  for (const Format& candidate : kFormats) {
    if (candidate.name == format) return candidate.write(out, summary, options);
  }
  throw std::invalid_argument("no report format " + std::string(format));
}

}  // namespace lmprof::report
