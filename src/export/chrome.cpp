// Chrome's Trace Event JSON, written as it comes.
#include <nlohmann/json.hpp>

#include <map>
#include <set>

#include "export/export.h"

namespace lmprof::exporters {
namespace {

using Json = nlohmann::ordered_json;

double microseconds(std::int64_t ns) { return static_cast<double>(ns) / 1000; }

class ChromeSink : public analysis::TimelineSink {
 public:
  explicit ChromeSink(std::ostream& out) : out_(&out) { *out_ << R"({"traceEvents":[)"; }

  void track(const analysis::TimelineTrack& track) override {
    if (named_processes_.insert(track.pid).second) {
      write({{"ph", "M"},
             {"name", "process_name"},
             {"pid", track.pid},
             {"tid", 0},
             {"args", {{"name", track.process_name}}}});
    }
    if (track.is_counter) return;
    // The format has only threads, so other tracks get numbers above any that Linux hands out.
    constexpr std::int64_t kFirstMadeUpThread = 1 << 23;
    const Place place{track.pid,
                      track.tid.value_or(kFirstMadeUpThread + static_cast<std::int64_t>(track.id))};
    places_[track.id] = place;
    write({{"ph", "M"},
           {"name", "thread_name"},
           {"pid", place.pid},
           {"tid", place.tid},
           {"args", {{"name", track.name}}}});
    write({{"ph", "M"},
           {"name", "thread_sort_index"},
           {"pid", place.pid},
           {"tid", place.tid},
           {"args", {{"sort_index", track.tid ? 1 : 0}}}});
  }

  void slice(const analysis::Slice& slice) override {
    Json arguments = Json::object();
    for (const auto& [key, value] : slice.arguments) {
      Json& argument = arguments[std::string(key)];
      if (const auto* text = std::get_if<std::string>(&value)) argument = *text;
      if (const auto* integer = std::get_if<std::int64_t>(&value)) argument = *integer;
      if (const auto* number = std::get_if<double>(&value)) argument = *number;
    }
    const Place& place = places_[slice.track];
    const double begin = microseconds(slice.begin_ns);
    write({{"ph", "X"},
           {"cat", slice.category},
           {"name", slice.name},
           {"pid", place.pid},
           {"tid", place.tid},
           {"ts", begin},
           {"dur", microseconds(slice.end_ns - slice.begin_ns)},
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

  void finish(const analysis::RecordingFacts& recording) override {
    const Json about = {{"complete", recording.incomplete_because.empty()},
                        {"lost_events", recording.lost_events},
                        {"command", recording.command}};
    *out_ << "\n],\"displayTimeUnit\":\"ns\",\"otherData\":" << text_of(about) << "}\n";
  }

 private:
  struct Place {
    std::int32_t pid = 0;
    std::int64_t tid = 0;
  };

  static std::string text_of(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  void write(const Json& event) {
    *out_ << (is_first_ ? "\n" : ",\n") << text_of(event);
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
