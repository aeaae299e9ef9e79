// Reads one thread's ring, and turns each record (abi/records.h) into the trace's events. It trusts
// nothing in the ring, since a faulty engine may have written over it.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "abi/ring.h"
#include "record/decode/device_kernels.h"
#include "record/decode/expert_tally.h"
#include "record/decode/lane_decoder.h"
#include "record/session/session_memory.h"

namespace lmprof::record {

// What the decoders of all rings share.
struct DecodingContext {
  const SessionMemory& session;
  const ProbeClock& clock;
  trace::Writer& writer;
  GraphCatalog graphs;
  OpCatalog ops;
  DeviceKernels device_kernels{graphs, ops, writer};
  ExpertTally experts{writer};
  std::unordered_map<abi::NameId, trace::StringId> strings;
  std::unordered_map<abi::Id, trace::TrackId> queues;
  std::set<abi::Id> open_batches;
  trace::TrackId last_evaluator{};  // the thread that began the latest batch
  std::uint64_t damaged_words = 0;
  std::size_t unread_name_bytes = abi::kNameTableBytes;
  // Copied from the header before any recorded program could write over it.
  abi::Ticks stated_ticks_per_ms = session.header().ticks_per_ms;
  Barriers barriers{stated_ticks_per_ms};
  double exact_ticks_per_ms = 0;
  // Where a recording stops before its program: later phases, and later work outside phases, are
  // left out.
  abi::Id last_phase = std::numeric_limits<abi::Id>::max();
  abi::Ticks last_time = std::numeric_limits<abi::Ticks>::max();

  trace::StringId string(abi::NameId id);
  // The clock's precise rate. It is measured only once. Otherwise a counter of ticks that stands
  // still would seem to move when it is converted.
  double ticks_per_ms() {
    return exact_ticks_per_ms > 0 ? exact_ticks_per_ms
                                  : exact_ticks_per_ms = clock.measure_ticks_per_ms();
  }
};

class RingDecoder {
 public:
  RingDecoder(DecodingContext& context, std::size_t ring_index, std::span<const abi::Word> words);

  // Takes in what the writer has published, and says what share of the ring that is.
  double refresh();
  // Consumes the stamps up to the next record, and gives the time that orders that record.
  std::optional<abi::Ticks> advance_to_record();
  void decode_record();
  // Gives the space that was read back to the writer. Also writes the finished part of a run that
  // began before `stale_before`.
  void end_round(abi::Ticks stale_before);
  // Keeps the running graph in the catalog, and forgets this decoder's other references to kernels.
  void end_generation();
  // Of the thread that had the ring last.
  trace::TrackId track() const { return track_; }
  // Call it once the ring's writer is gone. Writes what is left.
  void finish();

 private:
  using Bytes = std::span<const std::byte>;
  struct KnownOp {
    std::uint64_t identity = 0;
    trace::KernelId kernel{};
    bool belongs_to_engine = false;  // false for an op that the program marked itself
  };

  template <class... Records>
  bool dispatch(abi::RecordKind kind, Bytes payload);
  template <class Record>
  bool is_outside_recording(Record& record);
  void on(const abi::ThreadRecord& record, Bytes rest);
  void on(const abi::PropertyRecord& record, Bytes rest);
  void on(const abi::NoteRecord& record, Bytes rest);
  void on(const abi::PhaseBeginRecord& record, Bytes rest);
  void on(const abi::PhaseEndRecord& record, Bytes rest);
  void on(const abi::GraphRecord& record, Bytes rest);
  void on(const abi::LaneBeginRecord& record, Bytes rest);
  void on(const abi::LaneEndRecord& record, Bytes rest);
  void on(const abi::SpanRecord& record, Bytes rest);
  void on(const abi::KernelRecord& record, Bytes rest);
  void on(const abi::TransferRecord& record, Bytes rest);
  void on(const abi::CounterRecord& record, Bytes rest);
  void on(const abi::QueueRecord& record, Bytes rest);
  void on(const abi::ClockRecord& record, Bytes rest);
  void on(const abi::LaunchRecord& record, Bytes rest);
  void on(const abi::MissingRecord& record, Bytes rest);
  void on(const abi::FusedGroupsRecord& record, Bytes rest);
  void on(const abi::ThreadNameRecord& record, Bytes rest);
  void on(const abi::OpDescriptionRecord& record, Bytes rest);
  void on(const abi::OpRecord& record, Bytes rest);
  void on(const abi::LateOpRecord& record, Bytes rest);
  void on(const abi::CostRecord& record, Bytes rest);
  void on(const abi::ExpertsRecord& record, Bytes rest);
  void on(const abi::SequenceChangeRecord& record, Bytes rest);

  trace::StringId string(abi::NameId id) { return context_->string(id); }
  trace::Tensor tensor(const abi::TensorInfo& info);
  // Looks an op up by its identity.
  KnownOp known_op(const abi::OpRecord& record);
  bool knows_queue(abi::Id queue) const;
  trace::TrackId track_of(abi::Id queue) const;
  void write(const trace::Event& event) { context_->writer.write(event); }
  void write_op(const abi::OpRecord& record, abi::Ticks end);
  void add_cost(abi::Ticks ticks);
  void write_cost();

  DecodingContext* context_;
  std::size_t ring_index_;
  std::size_t ring_words_;
  abi::RingReader ring_;
  LaneDecoder lane_;
  trace::TrackId track_{};
  abi::Ticks record_time_ = 0;
  std::uint32_t records_ = 0;
  std::vector<abi::Word> payload_;
  std::vector<KnownOp> ops_before_;  // the ops of the last phase, in the order they ran
  std::size_t ops_in_phase_ = 0;
  abi::Id ops_phase_ = 0;
  double cost_ns_ = 0;
  abi::PhaseEndRecord deferred_end_{};  // until the ring has brought it
  abi::Id last_ended_ = 0;
  // In a session that was taken over, a thread may still be writing for the earlier recorder.
  bool awaits_thread_ = context_->session.last_earlier_id() != 0;
  bool skips_stamps_ = awaits_thread_;
  // Ops that were running when an earlier recorder was killed end in this recording, which was
  // never told of them. They began before its own.
  abi::Ticks own_ops_from_ = awaits_thread_ ? UINT64_MAX : 0;
};

}  // namespace lmprof::record
