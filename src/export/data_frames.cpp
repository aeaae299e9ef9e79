// `export --to tables`: writes tables as JSON, column by column, for the Python package's `load` to
// turn into data frames. Every trace gives the same columns with the same types, so that the tables
// of many traces can be concatenated.
#include <map>
#include <utility>

#include "export/export.h"
#include "schema/exports.h"

namespace lmprof::exporters {
namespace {

// The column's type, by its name in Apache Arrow.
const char* frame_type(schema::Type type) {
  if (type == schema::Type::kInteger) return "int64";
  if (type == schema::Type::kReal) return "float64";
  return type == schema::Type::kFlag ? "bool" : "string";
}

class DataFramesSink : public analysis::TimelineSink {
 public:
  explicit DataFramesSink(std::ostream& out) : out_(&out) {}

  bool wants_kernels(analysis::Interval) const override { return false; }

  void slice(const analysis::Slice& slice) override {
    if (slice.category == "marker") add(frames_.markers, slice);
  }

  void phase(const analysis::Slice& slice, const analysis::Phase& phase) override {
    add(frames_.phases, {slice, phase});
  }

  void counter(const analysis::TimelineTrack& track, std::int64_t time_ns, double value) override {
    add(frames_.counters, {track, time_ns, value});
  }

  void finish(const analysis::Summary& summary) override {
    add(frames_.recordings, summary.recording);
    for (const analysis::TokenRow& token : summary.tokens) add(frames_.tokens, token);
    for (const analysis::Segment& segment : summary.segments) {
      add(frames_.segments, segment);
      for (const analysis::KernelTotal& kernel : segment.totals.kernels)
        add(frames_.kernels, {segment.number, kernel});
    }
    *out_ << R"({"schema":)" << schema::kSchema << R"(,"tables":{)";
    const char* before = "\n";
    for (const schema::AnyRelation* frame : frames_.all()) {
      *out_ << std::exchange(before, ",\n") << '"' << frame->name << "\":";
      write_columns(frame->fields);
    }
    *out_ << "}}\n";
  }

 private:
  template <class Row>
  void add(const schema::Relation<Row>& frame, const Row& row) {
    for (const schema::Field& field : frame.fields) {
      std::string& values = values_[&field];
      if (!values.empty()) values += ',';
      values += schema::json_text(field.read(&row));
    }
  }

  void write_columns(const schema::Fields& fields) {
    const char* before = "[\n";
    for (const schema::Field& field : fields) {
      *out_ << std::exchange(before, ",\n") << R"({"name":")" << field.column.key << R"(","type":")"
            << frame_type(field.unit.type) << R"(","values":[)" << values_[&field] << "]}";
    }
    *out_ << "]";
  }

  std::ostream* out_;
  schema::DataFrames frames_ = schema::data_frames();
  // Each column as JSON text, which is far smaller than a tree of values.
  std::map<const schema::Field*, std::string> values_;
};

}  // namespace

Sink make_data_frames_sink(std::ostream& out) { return std::make_unique<DataFramesSink>(out); }

}  // namespace lmprof::exporters
