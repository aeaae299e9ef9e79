// `export --to chrome`: writes the timeline as Chrome's Trace Event JSON, one event at a time.
#include <map>
#include <set>

#include "export/export.h"
#include "schema/json.h"

namespace lmprof::exporters {
namespace {

using schema::Json;

double microseconds(std::int64_t ns) { return static_cast<double>(ns) / 1000; }

class ChromeSink : public analysis::TimelineSink {
 public:
  explicit ChromeSink(std::ostream& out) : out_(&out) { *out_ << R"({"traceEvents":[)"; }

  void track(const analysis::TimelineTrack& track) override {
    if (named_processes_.insert(track.pid).second)
      write_metadata("process_name", {track.pid, 0}, {{"name", track.process_name}});
    if (track.is_counter) return;
    // The format's only kind of track is the thread, so other tracks, such as GPU queues, get
    // made-up thread ids above any that Linux hands out.
    constexpr std::int64_t kFirstMadeUpThread = 1 << 23;
    const Place place{track.pid,
                      track.tid.value_or(kFirstMadeUpThread + static_cast<std::int64_t>(track.id))};
    places_[track.id] = place;
    write_metadata("thread_name", place, {{"name", track.name}});
    write_metadata("thread_sort_index", place, {{"sort_index", track.tid ? 1 : 0}});
  }

  void slice(const analysis::Slice& slice) override {
    Json arguments = Json::object();
    for (const auto& [key, value] : slice.arguments)
      arguments[std::string(key)] = schema::json_of(value);
    const Place& place = places_[slice.track];
    const double begin = microseconds(slice.begin_ns);
    write({{"ph", "X"},
           {"cat", slice.category},
           {"name", slice.name},
           {"pid", place.pid},
           {"tid", place.tid},
           {"ts", begin},
           {"dur", microseconds(slice.duration_ns())},
           {"args", std::move(arguments)}});
    for (const auto& [flow, kind] : {std::pair{slice.starts_flow, "s"}, {slice.ends_flow, "f"}}) {
      if (flow == 0) continue;
      write({{"ph", kind},
             {"cat", "launch"},
             {"name", "launch"},
             {"id", flow},
             {"bp", "e"},
             {"pid", place.pid},
             {"tid", place.tid},
             {"ts", begin}});
    }
  }

  void counter(const analysis::TimelineTrack& track, std::int64_t time_ns, double value) override {
    write({{"ph", "C"},
           {"name", track.name},
           {"pid", track.pid},
           {"ts", microseconds(time_ns)},
           {"args", {{"value", value}}}});
  }

  void finish(const analysis::Summary& summary) override {
    const analysis::RecordingFacts& recording = summary.recording;
    const Json about = {{"complete", recording.incomplete_because.empty()},
                        {"lost_events", recording.lost_events},
                        {"command", recording.command}};
    *out_ << "\n],\"displayTimeUnit\":\"ns\",\"otherData\":" << schema::json_text(about) << "}\n";
  }

 private:
  struct Place {
    std::int32_t pid = 0;
    std::int64_t tid = 0;
  };

  void write_metadata(const char* name, Place place, const Json& arguments) {
    write(
        {{"ph", "M"}, {"name", name}, {"pid", place.pid}, {"tid", place.tid}, {"args", arguments}});
  }

  void write(const Json& event) {
    *out_ << (is_first_ ? "\n" : ",\n") << schema::json_text(event);
    is_first_ = false;
  }

  std::ostream* out_;
  bool is_first_ = true;
  std::set<std::int32_t> named_processes_;
  std::map<std::uint64_t, Place> places_;
};

}  // namespace

Sink make_chrome_sink(std::ostream& out) { return std::make_unique<ChromeSink>(out); }

}  // namespace lmprof::exporters
