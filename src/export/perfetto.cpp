// `export --to perfetto`: writes the timeline as Perfetto's protobuf, with all track events and
// stack samples on one packet sequence.
#include <protozero/pbf_builder.hpp>

#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include "export/export.h"

namespace lmprof::exporters {
namespace {

// The field numbers of perfetto_trace.proto.
enum class Trace : protozero::pbf_tag_type { kPacket = 1 };
enum class Packet : protozero::pbf_tag_type {
  kTimestamp = 8,
  kSequenceId = 10,
  kTrackEvent = 11,
  kInternedData = 12,
  kSequenceFlags = 13,
  kTrackDescriptor = 60,
  kPerfSample = 66,
};
enum class Track : protozero::pbf_tag_type {
  kUuid = 1,
  kName = 2,
  kProcess = 3,
  kThread = 4,
  kParentUuid = 5,
  kCounter = 8,
};
enum class Process : protozero::pbf_tag_type { kPid = 1, kName = 6 };
enum class Thread : protozero::pbf_tag_type { kPid = 1, kTid = 2, kName = 5 };
enum class Event : protozero::pbf_tag_type {
  kAnnotation = 4,
  kType = 9,
  kTrackUuid = 11,
  kCategory = 22,
  kName = 23,
  kCounterValue = 44,
  kFlowId = 47,
};
enum class Annotation : protozero::pbf_tag_type {
  kNameId = 1,
  kInteger = 4,
  kDouble = 5,
  kStringId = 17,
};
enum class Interned : protozero::pbf_tag_type {
  kAnnotationName = 3,
  kFunctionName = 5,
  kFrame = 6,
  kCallstack = 7,
  kMappingPath = 17,
  kMapping = 19,
  kAnnotationString = 29,
};
enum class Frame : protozero::pbf_tag_type { kId = 1, kFunctionName = 2, kMapping = 3 };
enum class Mapping : protozero::pbf_tag_type { kId = 1, kPath = 7 };
enum class Callstack : protozero::pbf_tag_type { kId = 1, kFrame = 2 };
enum class PerfSample : protozero::pbf_tag_type {
  kPid = 2,
  kTid = 3,
  kCallstack = 4,
  kCpuMode = 5
};
enum class InternedEntry : protozero::pbf_tag_type { kId = 1, kText = 2 };

enum EventType : std::int32_t { kSliceBegin = 1, kSliceEnd = 2, kCounterSample = 4 };
enum SequenceFlags : std::uint32_t { kStateCleared = 1, kNeedsState = 2 };

using protozero::pbf_builder;

protozero::data_view view_of(std::string_view text) { return {text.data(), text.size()}; }

class PerfettoSink : public analysis::TimelineSink {
 public:
  explicit PerfettoSink(std::ostream& out) : out_(&out) {
    write_packet([](auto& packet) { packet.add_uint32(Packet::kSequenceFlags, kStateCleared); });
  }

  void track(const analysis::TimelineTrack& track) override {
    const std::uint64_t process_uuid =
        std::uint64_t{1} << 62 | static_cast<std::uint32_t>(track.pid);
    if (processes_.insert(track.pid).second) {
      write_descriptor(process_uuid, [&](pbf_builder<Track>& descriptor) {
        pbf_builder<Process> process(descriptor, Track::kProcess);
        process.add_int32(Process::kPid, track.pid);
        process.add_string(Process::kName, track.process_name);
      });
    }
    if (track.tid) threads_.emplace(track.pid, *track.tid);
    last_track_ = std::max(last_track_, track.id);
    write_descriptor(track.id, [&](pbf_builder<Track>& descriptor) {
      descriptor.add_uint64(Track::kParentUuid, process_uuid);
      if (track.is_counter) descriptor.add_message(Track::kCounter, "", 0);
      if (!track.tid) return descriptor.add_string(Track::kName, track.name);
      pbf_builder<Thread> thread(descriptor, Track::kThread);
      thread.add_int32(Thread::kPid, track.pid);
      thread.add_int64(Thread::kTid, *track.tid);
      thread.add_string(Thread::kName, track.name);
    });
  }

  void slice(const analysis::Slice& slice) override {
    write_event(slice.track, slice.begin_ns, kSliceBegin, [&](pbf_builder<Event>& event) {
      event.add_string(Event::kCategory, view_of(slice.category));
      event.add_string(Event::kName, view_of(slice.name));
      if (slice.starts_flow != 0) event.add_fixed64(Event::kFlowId, slice.starts_flow);
      if (slice.ends_flow != 0) event.add_fixed64(Event::kFlowId, slice.ends_flow);
      for (const auto& [key, value] : slice.arguments) add_annotation(event, key, value);
    });
    write_event(slice.track, slice.end_ns, kSliceEnd, [](pbf_builder<Event>&) {});
  }

  void counter(const analysis::TimelineTrack& track, std::int64_t time_ns, double value) override {
    write_event(track.id, time_ns, kCounterSample,
                [&](pbf_builder<Event>& event) { event.add_double(Event::kCounterValue, value); });
  }

  void finish(const analysis::Summary& summary) override {
    const analysis::Profile& profile = summary.profile;
    for (const analysis::SampledThread& thread : profile.threads) {
      if (!threads_.contains({thread.pid, thread.tid}))
        track({last_track_ + 1, thread.pid, thread.process_name, thread.tid, thread.name});
    }
    for (std::size_t id = 1; id < profile.functions.size(); ++id)
      intern_frame(id, profile.functions[id]);
    std::vector<bool> is_interned(profile.nodes.size());
    for (const analysis::PlacedSample& sample : profile.samples) {
      if (!is_interned[sample.node]) intern_callstack(profile, sample.node);
      is_interned[sample.node] = true;
      write_sample(sample, profile.threads[sample.thread]);
    }
  }

 private:
  void intern_frame(std::uint64_t id, const analysis::Function& function) {
    const std::size_t known_modules = text_ids_[Interned::kMappingPath].size();
    const std::uint64_t module = intern(Interned::kMappingPath, function.module);
    const std::uint64_t name = intern(Interned::kFunctionName, function.name);
    pbf_builder<Interned> data(newly_interned_);
    if (module > known_modules) {
      pbf_builder<Mapping> mapping(data, Interned::kMapping);
      mapping.add_uint64(Mapping::kId, module);
      mapping.add_uint64(Mapping::kPath, module);
    }
    pbf_builder<Frame> frame(data, Interned::kFrame);
    frame.add_uint64(Frame::kId, id);
    frame.add_uint64(Frame::kFunctionName, name);
    frame.add_uint64(Frame::kMapping, module);
  }

  void intern_callstack(const analysis::Profile& profile, std::uint32_t leaf) {
    pbf_builder<Interned> data(newly_interned_);
    pbf_builder<Callstack> callstack(data, Interned::kCallstack);
    callstack.add_uint64(Callstack::kId, leaf);
    const std::vector<std::uint32_t> stack = profile.stack_of(leaf);
    for (const std::uint32_t node : std::views::reverse(stack))
      callstack.add_uint64(Callstack::kFrame, profile.nodes[node].function);
  }

  void write_sample(const analysis::PlacedSample& sample, const analysis::SampledThread& thread) {
    constexpr std::int32_t kUserMode = 2;
    write_packet([&](pbf_builder<Packet>& packet) {
      packet.add_uint64(Packet::kTimestamp,
                        static_cast<std::uint64_t>(analysis::whole_number(sample.ns)));
      packet.add_uint32(Packet::kSequenceFlags, kNeedsState);
      add_newly_interned(packet);
      pbf_builder<PerfSample> fields(packet, Packet::kPerfSample);
      fields.add_uint32(PerfSample::kPid, static_cast<std::uint32_t>(thread.pid));
      fields.add_uint32(PerfSample::kTid, static_cast<std::uint32_t>(thread.tid));
      fields.add_uint64(PerfSample::kCallstack, sample.node);
      fields.add_enum(PerfSample::kCpuMode, kUserMode);
    });
  }

  void add_newly_interned(pbf_builder<Packet>& packet) {
    if (!newly_interned_.empty()) packet.add_message(Packet::kInternedData, newly_interned_);
    newly_interned_.clear();
  }

  template <class Fill>
  void write_packet(Fill fill) {
    buffer_.clear();
    {
      pbf_builder<Trace> trace(buffer_);
      pbf_builder<Packet> packet(trace, Trace::kPacket);
      packet.add_uint32(Packet::kSequenceId, 1);
      fill(packet);
    }
    *out_ << buffer_;
  }

  template <class Fill>
  void write_descriptor(std::uint64_t uuid, Fill fill) {
    write_packet([&](pbf_builder<Packet>& packet) {
      pbf_builder<Track> descriptor(packet, Packet::kTrackDescriptor);
      descriptor.add_uint64(Track::kUuid, uuid);
      fill(descriptor);
    });
  }

  template <class Fill>
  void write_event(std::uint64_t track, std::int64_t time_ns, EventType type, Fill fill) {
    write_packet([&](pbf_builder<Packet>& packet) {
      packet.add_uint64(Packet::kTimestamp, static_cast<std::uint64_t>(time_ns));
      packet.add_uint32(Packet::kSequenceFlags, kNeedsState);
      {
        pbf_builder<Event> event(packet, Packet::kTrackEvent);
        event.add_enum(Event::kType, type);
        event.add_uint64(Event::kTrackUuid, track);
        fill(event);
      }
      add_newly_interned(packet);
    });
  }

  // Gives the id that stands for `text` in the file. The slices' arguments repeat for every token,
  // and would be most of the file if they were written out each time.
  std::uint64_t intern(Interned table, std::string_view text) {
    auto& ids = text_ids_[table];
    const auto [entry, is_new] = ids.try_emplace(std::string(text), ids.size() + 1);
    if (is_new) {
      pbf_builder<Interned> data(newly_interned_);
      pbf_builder<InternedEntry> item(data, table);
      item.add_uint64(InternedEntry::kId, entry->second);
      item.add_string(InternedEntry::kText, view_of(text));
    }
    return entry->second;
  }

  void add_annotation(pbf_builder<Event>& event, std::string_view key,
                      const analysis::Value& value) {
    pbf_builder<Annotation> annotation(event, Event::kAnnotation);
    annotation.add_uint64(Annotation::kNameId, intern(Interned::kAnnotationName, key));
    if (const auto* text = std::get_if<std::string>(&value)) {
      annotation.add_uint64(Annotation::kStringId, intern(Interned::kAnnotationString, *text));
    } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      annotation.add_int64(Annotation::kInteger, *integer);
    } else if (const auto* number = std::get_if<double>(&value)) {
      annotation.add_double(Annotation::kDouble, *number);
    }
  }

  std::ostream* out_;
  std::string buffer_;
  std::string newly_interned_;
  std::set<std::int32_t> processes_;
  std::set<std::pair<std::int32_t, std::int64_t>> threads_;
  std::uint64_t last_track_ = 0;
  std::map<Interned, std::unordered_map<std::string, std::uint64_t>> text_ids_;
};

}  // namespace

Sink make_perfetto_sink(std::ostream& out) { return std::make_unique<PerfettoSink>(out); }

}  // namespace lmprof::exporters
