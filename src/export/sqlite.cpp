// A SQLite database. docs/sql.md describes its tables.
#include <fstream>
#include <set>

#include "export/export.h"
#include "export/sqlite_database.h"
#include "posix/scratch_folder.h"

namespace lmprof::exporters {
namespace {

using analysis::Value;

constexpr const char* kSchema = R"(
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA user_version = 1;
BEGIN;
CREATE TABLE facts (segment INTEGER, key TEXT, value);
CREATE TABLE tracks (id INTEGER PRIMARY KEY ON CONFLICT REPLACE, pid INTEGER, process TEXT,
  tid INTEGER, name TEXT);
CREATE TABLE phases (id INTEGER PRIMARY KEY, name TEXT, segment INTEGER, begin_ns INTEGER,
  duration_ns INTEGER, paused_ns INTEGER, tokens INTEGER, depth INTEGER, untouched INTEGER);
CREATE TABLE tokens (segment INTEGER, token INTEGER, sequence INTEGER, depth INTEGER,
  is_first INTEGER, end_ms REAL, latency_ms REAL, energy_j REAL);
CREATE TABLE kernels (id INTEGER PRIMARY KEY, name TEXT, op TEXT, layer INTEGER, node TEXT,
  device TEXT, backend TEXT, shapes TEXT, sizes TEXT);
CREATE TABLE kernel_runs (kernel INTEGER REFERENCES kernels, phase INTEGER REFERENCES phases,
  track INTEGER REFERENCES tracks, begin_ns INTEGER, duration_ns INTEGER, wait_ns INTEGER,
  launch INTEGER, inner_ns INTEGER);
CREATE TABLE worker_runs (kernel INTEGER REFERENCES kernels, phase INTEGER REFERENCES phases,
  track INTEGER REFERENCES tracks, begin_ns INTEGER, duration_ns INTEGER, wait_ns INTEGER,
  launch INTEGER, inner_ns INTEGER);
CREATE TABLE spans (kind TEXT, name TEXT, phase INTEGER REFERENCES phases,
  track INTEGER REFERENCES tracks, begin_ns INTEGER, duration_ns INTEGER, bytes INTEGER,
  launch INTEGER, domain TEXT);
CREATE TABLE samples (track INTEGER REFERENCES tracks, time_ns INTEGER, value REAL);
)";

Value id_or_null(std::uint64_t id) {
  return id != 0 ? Value(static_cast<std::int64_t>(id)) : Value();
}

template <class Stored, class Number>
Value or_null(const std::optional<Number>& number) {
  return number ? Value(Stored{*number}) : Value();
}

class SqliteSink : public analysis::TimelineSink {
 public:
  explicit SqliteSink(std::ostream& out) : out_(&out) { database_.run(kSchema); }

  void track(const analysis::TimelineTrack& track) override {
    database_.insert("tracks", {id_or_null(track.id), std::int64_t{track.pid}, track.process_name,
                                or_null<std::int64_t>(track.tid), track.name});
  }

  void slice(const analysis::Slice& slice) override {
    const std::int64_t duration_ns = slice.end_ns - slice.begin_ns;
    const Value phase = id_or_null(slice.phase);
    const Value track = id_or_null(slice.track);
    const Value launch = id_or_null(slice.starts_flow != 0 ? slice.starts_flow : slice.ends_flow);
    if (slice.category == "kernel") {
      // For a NULL id, SQLite would choose one that a later kernel has.
      if (slice.kernel != 0 && kernels_.insert(slice.kernel).second) describe_kernel(slice);
      database_.insert(
          slice.is_workers_share ? "worker_runs" : "kernel_runs",
          {id_or_null(slice.kernel), phase, track, slice.begin_ns, duration_ns,
           slice.argument("barrier_wait_ns"), launch, slice.argument("inner_ns", std::int64_t{0})});
    } else if (slice.category == "phase") {
      database_.insert(
          "phases",
          {phase, std::string(slice.name), slice.argument("segment"), slice.begin_ns, duration_ns,
           slice.argument("paused_ns", std::int64_t{0}), slice.argument("tokens"),
           slice.argument("depth"), slice.argument("untouched", std::int64_t{0})});
    } else if (slice.category != "token") {
      database_.insert("spans", {std::string(slice.category), std::string(slice.name), phase, track,
                                 slice.begin_ns, duration_ns, slice.argument("bytes"), launch,
                                 slice.argument("domain")});
    }
  }

  void counter(const analysis::TimelineTrack& track, std::int64_t time_ns, double value) override {
    database_.insert("samples", {id_or_null(track.id), time_ns, value});
  }

  void summary(const analysis::Summary& summary) override {
    for (const analysis::TokenRow& token : summary.tokens) {
      database_.insert(
          "tokens", {std::int64_t{token.segment}, token.token, std::int64_t{token.sequence},
                     or_null<std::int64_t>(token.depth), std::int64_t{token.is_first}, token.end_ms,
                     token.latency_ms, or_null<double>(token.energy_j)});
    }
    for (const analysis::Segment& segment : summary.segments) {
      for (const auto& [key, value] : segment.properties) {
        database_.insert("facts", {std::int64_t{segment.number}, key, value});
      }
    }
  }

  void finish(const analysis::RecordingFacts& recording) override {
    const auto add = [&](const std::string& key, const Value& value) {
      database_.insert("facts", {Value(), key, value});
    };
    add("complete", std::int64_t{recording.incomplete_because.empty()});
    add("lost_events", static_cast<std::int64_t>(recording.lost_events));
    add("start_unix_ns", or_null<std::int64_t>(recording.start_unix_ns));
    for (const std::string& note : recording.notes) add("note", note);
    for (const auto& [key, value] : recording.properties) add(key, value);
    database_.run("COMMIT");
    copy_out();
  }

 private:
  void describe_kernel(const analysis::Slice& slice) {
    database_.insert(
        "kernels", {id_or_null(slice.kernel), std::string(slice.name), slice.argument("op"),
                    slice.argument("layer"), slice.argument("node"), std::string(slice.device),
                    slice.argument("backend"), slice.argument("shapes"), slice.argument("sizes")});
  }

  // Not `<< rdbuf()`, which leaves the stream good when the disk fills part of the way.
  void copy_out() {
    std::ifstream file(path_, std::ios::binary);
    std::string block(std::size_t{1} << 20, '\0');
    while (*out_ && file.read(block.data(), std::ssize(block)).gcount() > 0)
      out_->write(block.data(), file.gcount());
    if (*out_ && !file.eof()) out_->setstate(std::ios::badbit);
  }

  std::ostream* out_;
  // SQLite needs a file that it can seek in, and the output may be a pipe.
  posix::ScratchFolder scratch_;
  std::filesystem::path path_ = scratch_.path() / "export.sqlite";
  SqliteDatabase database_{path_};
  std::set<std::uint64_t> kernels_;
};

}  // namespace

Sink make_sqlite_sink(std::ostream& out) { return std::make_unique<SqliteSink>(out); }

}  // namespace lmprof::exporters
