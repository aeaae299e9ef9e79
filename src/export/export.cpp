// Maps each format name of `export --to` to the sink that writes it.
#include "export/export.h"

#include <map>

namespace lmprof::exporters {
namespace {

const std::map<std::string, Sink (*)(std::ostream&)>& formats() {
  static const std::map<std::string, Sink (*)(std::ostream&)> kFormats = {
      {"perfetto", make_perfetto_sink},
      {"chrome", make_chrome_sink},
      {"sqlite", make_sqlite_sink},
      {"tables", make_data_frames_sink}};
  return kFormats;
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const auto& [name, make] : formats()) names.push_back(name);
  return names;
}

Sink make_sink(std::string_view format, std::ostream& out) {
  return formats().at(std::string(format))(out);
}

}  // namespace lmprof::exporters
