// Columns of JSON for data frames, which the Python package's `load` reads. Every trace gives the
// same columns with the same types, so that many can be read as one. docs/python.md lists them.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "analysis/table.h"
#include "export/export.h"

namespace lmprof::exporters {
namespace {

using analysis::Value;
using Json = nlohmann::ordered_json;

struct Column {
  const char* name;
  const char* type;
};
constexpr const char* kTextType = "string";
constexpr const char* kIntegerType = "int64";
constexpr const char* kNumberType = "float64";
constexpr const char* kFlagType = "bool";

// Holds each column as text, which is far smaller than a tree of values.
class Frame {
 public:
  Frame(std::initializer_list<Column> columns) : columns_(columns), values_(columns.size()) {}

  template <class... Cells>
  void add(const Cells&... cells) {
    std::size_t column = 0;
    (append(values_.at(column++), json_of(cells)), ...);
  }

  void write(std::ostream& out) const {
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      out << (column == 0 ? "[\n" : ",\n") << R"({"name":")" << columns_[column].name
          << R"(","type":")" << columns_[column].type << R"(","values":[)" << values_[column]
          << "]}";
    }
    out << "]";
  }

 private:
  static Json json_of(const auto& value) { return Json(value); }
  static Json json_of(const std::monostate&) { return {}; }
  static Json json_of(const Value& value) {
    return std::visit([](const auto& held) { return json_of(held); }, value);
  }
  template <class T>
  static Json json_of(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
  }
  static void append(std::string& values, const Json& value) {
    if (!values.empty()) values += ',';
    values += value.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  std::vector<Column> columns_;
  std::vector<std::string> values_;
};

double milliseconds(std::int64_t ns) { return static_cast<double>(ns) / analysis::kNsPerMs; }

Value property(const analysis::Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  return found != properties.end() ? found->second : Value();
}

class DataFramesSink : public analysis::TimelineSink {
 public:
  explicit DataFramesSink(std::ostream& out) : out_(&out) {}

  bool wants_kernels() const override { return false; }
  void track(const analysis::TimelineTrack&) override {}

  void slice(const analysis::Slice& slice) override {
    if (slice.category != "marker") return;
    markers_.add(slice.name, slice.argument("domain"), milliseconds(slice.begin_ns),
                 milliseconds(slice.end_ns - slice.begin_ns),
                 slice.phase != 0 ? std::optional(slice.phase) : std::nullopt);
  }

  void counter(const analysis::TimelineTrack& track, std::int64_t time_ns, double value) override {
    counters_.add(track.subject, track.quantity, analysis::cell(track.unit), track.pid,
                  milliseconds(time_ns), value);
  }

  void phase(std::uint64_t number, const std::string& label,
             const analysis::Phase& phase) override {
    const analysis::TimeSplit& split = phase.split;
    phases_.add(number, label, phase.segment, phase.time.begin / analysis::kNsPerMs,
                phase.total_ms(), phase.known_tokens(), split.kernels_ms, split.transfers_ms,
                split.device_idle_ms, split.host_ms, split.unobserved_ms, phase.energy_j);
  }

  void summary(const analysis::Summary& summary) override {
    for (const analysis::TokenRow& token : summary.tokens) {
      tokens_.add(token.segment, token.token, token.sequence, token.depth, token.is_first,
                  token.end_ms, token.latency_ms, token.evaluation_ms, token.sampling_ms,
                  token.energy_j);
    }
    for (const analysis::Segment& segment : summary.segments) {
      const auto fact = [&](const char* key) { return property(segment.properties, key); };
      segments_.add(segment.number, fact("engine.name"), fact("model.file"),
                    fact("model.description"), fact("settings.threads"));
      for (const analysis::KernelTotal& kernel : segment.totals.kernels) {
        kernels_.add(segment.number, kernel.phase, kernel.name, kernel.op, kernel.node,
                     kernel.layer, kernel.device, analysis::cell(kernel.backend),
                     analysis::cell(kernel.shapes_text), kernel.count, kernel.total_ms,
                     kernel.is_queueing);
      }
    }
  }

  void finish(const analysis::RecordingFacts& recording) override {
    recordings_.add(fmt::to_string(fmt::join(recording.command, " ")), recording.start_unix_ns,
                    recording.duration_ms, recording.exit_code,
                    recording.incomplete_because.empty(), recording.lost_events,
                    property(recording.properties, "device.cpu"),
                    property(recording.properties, "device.system"),
                    fmt::to_string(fmt::join(recording.notes, "\n")));
    *out_ << R"({"schema":1,"tables":{)";
    const char* before = "\n";
    for (const auto& [name, table] : {std::pair{"recordings", &recordings_},
                                      {"segments", &segments_},
                                      {"phases", &phases_},
                                      {"tokens", &tokens_},
                                      {"kernels", &kernels_},
                                      {"counters", &counters_},
                                      {"markers", &markers_}}) {
      *out_ << std::exchange(before, ",\n") << '"' << name << "\":";
      table->write(*out_);
    }
    *out_ << "}}\n";
  }

 private:
  std::ostream* out_;
  Frame recordings_{
      {"command", kTextType},      {"start_unix_ns", kIntegerType}, {"duration_ms", kNumberType},
      {"exit_code", kIntegerType}, {"complete", kFlagType},         {"lost_events", kIntegerType},
      {"cpu", kTextType},          {"system", kTextType},           {"notes", kTextType}};
  Frame segments_{{"segment", kIntegerType},
                  {"engine", kTextType},
                  {"model", kTextType},
                  {"description", kTextType},
                  {"threads", kIntegerType}};
  Frame phases_{{"phase_id", kIntegerType},      {"name", kTextType},
                {"segment", kIntegerType},       {"begin_ms", kNumberType},
                {"total_ms", kNumberType},       {"tokens", kIntegerType},
                {"kernels_ms", kNumberType},     {"transfers_ms", kNumberType},
                {"device_idle_ms", kNumberType}, {"host_ms", kNumberType},
                {"unobserved_ms", kNumberType},  {"energy_j", kNumberType}};
  Frame tokens_{{"segment", kIntegerType},    {"token", kIntegerType},
                {"sequence", kIntegerType},   {"depth", kIntegerType},
                {"is_first", kFlagType},      {"end_ms", kNumberType},
                {"latency_ms", kNumberType},  {"evaluation_ms", kNumberType},
                {"sampling_ms", kNumberType}, {"energy_j", kNumberType}};
  Frame kernels_{{"segment", kIntegerType}, {"phase", kTextType},      {"name", kTextType},
                 {"op", kTextType},         {"node", kTextType},       {"layer", kIntegerType},
                 {"device", kTextType},     {"backend", kTextType},    {"shapes", kTextType},
                 {"count", kIntegerType},   {"total_ms", kNumberType}, {"queueing", kFlagType}};
  Frame counters_{{"subject", kTextType}, {"quantity", kTextType},  {"unit", kTextType},
                  {"pid", kIntegerType},  {"time_ms", kNumberType}, {"value", kNumberType}};
  Frame markers_{{"name", kTextType},
                 {"domain", kTextType},
                 {"begin_ms", kNumberType},
                 {"total_ms", kNumberType},
                 {"phase_id", kIntegerType}};
};

}  // namespace

Sink make_data_frames_sink(std::ostream& out) { return std::make_unique<DataFramesSink>(out); }

}  // namespace lmprof::exporters
