// `export --to sqlite`: fills the tables of schema/exports.h in a temporary database, then copies
// that file to the output.
#include <fstream>
#include <set>

#include "export/export.h"
#include "export/sqlite_database.h"
#include "posix/scratch_folder.h"
#include "schema/exports.h"

namespace lmprof::exporters {
namespace {

class SqliteSink : public analysis::TimelineSink {
 public:
  explicit SqliteSink(std::ostream& out) : out_(&out) {
    database_.run(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA user_version = 1; BEGIN");
    for (const schema::AnyRelation* table : tables_.all()) database_.create(*table);
  }

  void track(const analysis::TimelineTrack& track) override {
    database_.insert(tables_.tracks, track);
  }

  void slice(const analysis::Slice& slice) override {
    if (slice.category == "kernel") {
      if (slice.kernel != 0 && kernels_.insert(slice.kernel).second)
        database_.insert(tables_.kernels, slice);
      database_.insert(slice.is_workers_share ? tables_.worker_runs : tables_.kernel_runs, slice);
    } else if (slice.category != "token") {
      database_.insert(tables_.spans, slice);
    }
  }

  void phase(const analysis::Slice& slice, const analysis::Phase& phase) override {
    database_.insert(tables_.phases, {slice, phase});
  }

  void counter(const analysis::TimelineTrack& track, std::int64_t time_ns, double value) override {
    database_.insert(tables_.samples, {track, time_ns, value});
  }

  void finish(const analysis::Summary& summary) override {
    const analysis::RecordingFacts& recording = summary.recording;
    for (const analysis::TokenRow& token : summary.tokens) database_.insert(tables_.tokens, token);
    for (const analysis::Segment& segment : summary.segments)
      add_facts(segment.number, segment.properties);
    for (const schema::Field& field : schema::recording_schema().flat_fields())
      database_.insert(tables_.facts, {std::nullopt, field.column.key, field.read(&recording)});
    for (const std::string& note : recording.notes)
      database_.insert(tables_.facts, {std::nullopt, "note", note});
    add_facts(std::nullopt, recording.properties);
    database_.run("COMMIT");
    copy_out();
  }

 private:
  void add_facts(std::optional<int> segment, const analysis::Properties& properties) {
    for (const auto& [key, value] : properties)
      database_.insert(tables_.facts, {segment, key, schema::json_of(value)});
  }

  // Copies the database to the output block by block, because `<< rdbuf()` reports no error when
  // the disk fills part of the way.
  void copy_out() {
    std::ifstream file(path_, std::ios::binary);
    std::string block(std::size_t{1} << 20, '\0');
    while (*out_ && file.read(block.data(), std::ssize(block)).gcount() > 0)
      out_->write(block.data(), file.gcount());
    if (*out_ && !file.eof()) out_->setstate(std::ios::badbit);
  }

  std::ostream* out_;
  schema::SqlTables tables_ = schema::sql_tables();
  // SQLite needs a file that it can seek in, and the output may be a pipe.
  posix::ScratchFolder scratch_;
  std::filesystem::path path_ = scratch_.path() / "export.sqlite";
  SqliteDatabase database_{path_};
  std::set<std::uint64_t> kernels_;
};

}  // namespace

Sink make_sqlite_sink(std::ostream& out) { return std::make_unique<SqliteSink>(out); }

}  // namespace lmprof::exporters
