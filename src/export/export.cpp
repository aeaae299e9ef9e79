// Maps each format name of `export --to` to the sink that writes it.
#include "export/export.h"

#include <map>

namespace lmprof::exporters {
namespace {

template <void (*kWrite)(std::ostream&, const analysis::Summary&)>
class SummarySink : public analysis::TimelineSink {
 public:
  static Sink make(std::ostream& out) { return std::make_unique<SummarySink>(out); }
  explicit SummarySink(std::ostream& out) : out_(&out) {}

  bool wants_kernels(analysis::Interval) const override { return false; }
  void slice(const analysis::Slice&) override {}
  void finish(const analysis::Summary& summary) override { kWrite(*out_, summary); }

 private:
  std::ostream* out_;
};

const std::map<std::string, Sink (*)(std::ostream&)>& formats() {
  static const std::map<std::string, Sink (*)(std::ostream&)> kFormats = {
      {"perfetto", make_perfetto_sink},
      {"chrome", make_chrome_sink},
      {"folded", SummarySink<write_folded>::make},
      {"otlp", SummarySink<write_otlp>::make},
      {"pprof", SummarySink<write_pprof>::make},
      {"sqlite", make_sqlite_sink},
      {"tables", make_data_frames_sink}};
  return kFormats;
}

}  // namespace

bool has_only_samples(std::string_view format) { return format == "folded" || format == "pprof"; }

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const auto& [name, make] : formats()) names.push_back(name);
  return names;
}

Sink make_sink(std::string_view format, std::ostream& out) {
  return formats().at(std::string(format))(out);
}

}  // namespace lmprof::exporters
