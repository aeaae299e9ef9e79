// Decodes the records of one ring into trace events, and estimates what they cost the probe.
#include "record/decode/ring_decoder.h"

#include <cstring>
#include <utility>

namespace lmprof::record {
namespace {

// These two estimate the probe's own cost, in units of one stamp. Writing a record costs more than
// a stamp, because its hook reads the clock twice and finds the caches colder.
constexpr double kStampsPerRecord = 4;
// Timing an engine's op also costs, in PyTorch, the call of the probe's observer and the wrappers
// around the modules. The figure is from `scripts/bench pytorch`: the time that generate() gains,
// divided by its ops.
constexpr double kStampsPerEngineOp = 64;

abi::Ticks between(abi::Ticks begin, abi::Ticks end) { return end > begin ? end - begin : 0; }

template <class Item>
std::vector<Item> items_in(std::span<const std::byte> bytes) {
  std::vector<Item> items(bytes.size() / sizeof(Item));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(Item));
  return items;
}

// The dimensions, without the trailing ones that equal `filler`.
template <std::size_t Size>
std::vector<std::uint64_t> trimmed(const std::array<std::uint32_t, Size>& dims,
                                   std::uint32_t filler, std::size_t at_least) {
  std::vector<std::uint64_t> result(dims.begin(), dims.end());
  while (result.size() > at_least && result.back() == filler) result.pop_back();
  return result;
}

}  // namespace

trace::StringId DecodingContext::string(abi::NameId id) {
  if (id == 0) return {};
  if (const auto known = strings.find(id); known != strings.end()) return known->second;
  const std::string_view text = session.name(id);
  if (text.empty()) return {};
  // Real names don't overlap, so together they fit in the table. A damaged table may seem to hold a
  // long name at every byte, and this bounds the memory that those would take.
  if (text.size() > unread_name_bytes) {
    ++damaged_words;
    return {};
  }
  unread_name_bytes -= text.size();
  return strings[id] = writer.intern(text);
}

RingDecoder::RingDecoder(DecodingContext& context, std::size_t ring_index,
                         std::span<const abi::Word> words)
    : context_(&context),
      ring_index_(ring_index),
      ring_words_(words.size()),
      ring_(context.session.header().rings[ring_index], words),
      lane_(context.writer, context.barriers, context.stated_ticks_per_ms) {}

double RingDecoder::refresh() {
  // Read first: an end that is withdrawn by then is in the ring.
  deferred_end_ = context_->session.header().rings[ring_index_].deferred_end.get();
  if (!ring_.refresh()) ++context_->damaged_words;
  return static_cast<double>(ring_.available()) / static_cast<double>(ring_words_);
}

std::optional<abi::Ticks> RingDecoder::advance_to_record() {
  std::size_t clock_reads = 0;
  abi::Tag last = abi::Tag::kRecord;
  for (; ring_.available() > 0; ring_.skip(1)) {
    const abi::Word word = ring_.peek();
    const abi::Tag tag = abi::tag_of(word);
    if (tag == abi::Tag::kRecord) {
      if (abi::kRecordHeaderWords + abi::words_for(abi::header_bytes(word)) <= ring_.available()) {
        break;
      }
      ++context_->damaged_words;
    } else if (!skips_stamps_ && !lane_.add(word)) {
      ++context_->damaged_words;
    }
    // A node that follows a barrier reuses that wait's time.
    const bool follows_wait = last == abi::Tag::kWaitBegin || last == abi::Tag::kWaitEnd;
    if (tag == abi::Tag::kNodeStart && !follows_wait) ++clock_reads;
    if (tag == abi::Tag::kWaitBegin && abi::stamp_value(word) == abi::kEndNotTimed) ++clock_reads;
    if (tag == abi::Tag::kWaitEnd) clock_reads += 2;
    last = tag;
  }
  cost_ns_ += static_cast<double>(clock_reads) * context_->clock.stamp_cost_ns();
  return ring_.available() > 0 ? std::optional(ring_.peek(1)) : std::nullopt;
}

// A phase of this recording may name an earlier context, and then only loses that.
template <class Record>
bool RingDecoder::is_outside_recording(Record& record) {
  const auto is_earlier = [&](abi::Id id) {
    return id != 0 && id <= context_->session.last_earlier_id();
  };
  if (Record::kKind == abi::RecordKind::kThread) awaits_thread_ = false;
  bool is_outside = awaits_thread_;
  if constexpr (requires { record.phase; }) {
    is_outside |= is_earlier(record.phase) || record.phase > context_->last_phase ||
                  (record.phase == 0 && record_time_ > context_->last_time);
    if constexpr (requires { record.context; }) {
      if (is_earlier(record.context)) record.context = 0;
    }
  } else if constexpr (requires { record.context; }) {
    is_outside |= is_earlier(record.context);
  }
  if (Record::kKind == abi::RecordKind::kLaneBegin) skips_stamps_ = is_outside;
  return is_outside;
}

template <class... Records>
bool RingDecoder::dispatch(abi::RecordKind kind, Bytes payload) {
  const auto try_as = [&]<class Record>(Record record) {
    if (kind != Record::kKind || payload.size() < sizeof(record)) return false;
    std::memcpy(&record, payload.data(), sizeof(record));
    if (!is_outside_recording(record)) on(record, payload.subspan(sizeof(record)));
    return true;
  };
  return (try_as(Records{}) || ...);
}

void RingDecoder::decode_record() {
  const abi::Word header = ring_.peek();
  record_time_ = ring_.peek(1);
  ring_.skip(abi::kRecordHeaderWords);
  // Copied, and bounded again, since the engine could change the ring meanwhile.
  const std::size_t bytes = std::min(abi::header_bytes(header), ring_.available() * 8);
  payload_.resize(abi::words_for(bytes));
  for (std::size_t index = 0; index < payload_.size(); ++index) payload_[index] = ring_.peek(index);
  ring_.skip(payload_.size());
  // On a busy machine a round can take as long as the ring lasts, so room is given back on the way.
  constexpr std::uint32_t kRecordsBetweenReleases = 4096;
  if (++records_ % kRecordsBetweenReleases == 0) ring_.release();

  using namespace abi;
  const bool known =
      dispatch<ThreadRecord, PropertyRecord, NoteRecord, PhaseBeginRecord, PhaseEndRecord,
               GraphRecord, LaneBeginRecord, LaneEndRecord, SpanRecord, KernelRecord,
               TransferRecord, CounterRecord, QueueRecord, ClockRecord, LaunchRecord, MissingRecord,
               FusedGroupsRecord, ThreadNameRecord, OpDescriptionRecord, OpRecord, LateOpRecord,
               CostRecord, SequenceChangeRecord, ExpertsRecord>(
          header_kind(header), std::as_bytes(std::span(payload_)).first(bytes));
  if (!known) ++context_->damaged_words;
  cost_ns_ += kStampsPerRecord * context_->clock.stamp_cost_ns();
}

void RingDecoder::end_round(abi::Ticks stale_before) {
  ring_.release();
  lane_.write_if_older(stale_before);
  write_cost();
}

void RingDecoder::end_generation() {
  lane_.keep_graph();
  ops_before_.clear();
  ops_in_phase_ = 0;
}

void RingDecoder::finish() {
  lane_.close(false);
  if (deferred_end_.phase != 0 && deferred_end_.phase != last_ended_ &&
      !is_outside_recording(deferred_end_))
    on(abi::PhaseEndRecord(deferred_end_), {});
  write_cost();
}

void RingDecoder::add_cost(abi::Ticks ticks) {
  constexpr abi::Ticks kLongestMs = 60'000;
  const abi::Ticks per_ms = context_->clock.ticks_per_ms();
  cost_ns_ +=
      static_cast<double>(std::min(ticks, kLongestMs * per_ms)) * 1e6 / static_cast<double>(per_ms);
}

void RingDecoder::write_cost() {
  if (cost_ns_ >= 1) write(trace::ProbeCost{track_, static_cast<std::uint64_t>(cost_ns_)});
  cost_ns_ = 0;
}

// False if the queue's record was lost, which is counted elsewhere. Without it, the queue's times
// can't be put on the host's clock.
bool RingDecoder::knows_queue(abi::Id queue) const {
  return queue == 0 || context_->queues.contains(queue);
}

trace::TrackId RingDecoder::track_of(abi::Id queue) const {
  const auto found = context_->queues.find(queue);
  return found != context_->queues.end() ? found->second : track_;
}

trace::Tensor RingDecoder::tensor(const abi::TensorInfo& info) {
  return {string(info.type), trimmed(info.dims, 1, 1)};
}

void RingDecoder::on(const abi::ThreadRecord& record, Bytes) {
  lane_.close(true);
  write_cost();
  const ThreadIds ids = context_->session.ids_of(ring_index_, {record.pid, record.tid});
  track_ = context_->writer.intern(trace::Track{.kind = trace::TrackKind::kThread,
                                                .clock = kProbeClockId,
                                                .pid = ids.pid,
                                                .tid = ids.tid,
                                                .process_name = string(record.process_name),
                                                .name = string(record.thread_name)});
}

void RingDecoder::on(const abi::ThreadNameRecord& record, Bytes) {
  const int pid = context_->writer.definitions()[track_].pid;
  write(trace::ThreadName{pid, context_->session.ids_of(ring_index_, {pid, record.tid}).tid,
                          string(record.name)});
}

void RingDecoder::on(const abi::PropertyRecord& record, Bytes) {
  write(trace::Property{record.context, string(record.key), string(record.text), record.number});
}

void RingDecoder::on(const abi::NoteRecord& record, Bytes) {
  write(trace::Note{string(record.text), record.missed != 0});
}

void RingDecoder::on(const abi::PhaseBeginRecord& record, Bytes rest) {
  trace::PhaseBegin begin{.phase = record.phase,
                          .track = track_,
                          .time = record.time,
                          .name = string(record.name),
                          .context = record.context,
                          .detail = static_cast<trace::PhaseDetail>(record.detail),
                          .encloses = record.encloses != 0,
                          .purpose = static_cast<trace::Purpose>(record.purpose),
                          .role = static_cast<trace::Role>(record.role),
                          .serves = record.serves,
                          .untouched = record.untouched != 0};
  for (const auto& part : items_in<abi::SequenceTokens>(rest)) {
    begin.sequences.push_back({part.sequence, part.depth, part.tokens, string(part.phase),
                               part.repeated, static_cast<trace::Input>(part.input), part.outputs,
                               part.seen_before, part.servers_id});
  }
  if (record.detail != abi::PhaseDetail::kHostOnly) {
    context_->open_batches.insert(record.phase);
    context_->last_evaluator = track_;
    context_->experts.begin(begin);
  }
  write(begin);
}

void RingDecoder::on(const abi::PhaseEndRecord& record, Bytes) {
  context_->open_batches.erase(record.phase);
  last_ended_ = record.phase;
  if (record.phase == deferred_end_.phase) deferred_end_ = {};
  write(trace::PhaseEnd{record.phase, track_, record.time, record.paused, record.tokens,
                        record.calls, record.failed != 0, record.tokens_unknown != 0,
                        record.padding});
}

void RingDecoder::on(const abi::SequenceChangeRecord& record, Bytes) {
  write(trace::SequenceChange{record.context, static_cast<trace::SequenceChange::Kind>(record.kind),
                              record.sequence, record.number});
}

void RingDecoder::on(const abi::ExpertsRecord& record, Bytes) { context_->experts.add(record); }

void RingDecoder::on(const abi::GraphRecord& record, Bytes rest) {
  DescribedGraph* graph = context_->graphs.add(record.graph);
  if (graph == nullptr) return;
  const trace::StringId host = context_->writer.intern("CPU");
  for (const auto& node : items_in<abi::NodeInfo>(rest)) {
    if (node.index >= abi::kMaxNodes) continue;
    trace::Kernel kernel{.name = string(node.name),
                         .op = string(node.op),
                         .layer = node.layer,
                         .device = host,
                         .backend = string(record.backend),
                         .step = string(node.step),
                         .output = tensor(node.output),
                         .weight = string(node.weight)};
    for (const abi::TensorInfo& input : node.inputs) {
      if (input.type != 0) kernel.inputs.push_back(tensor(input));
    }
    graph->add_node(node.index, context_->writer.intern(kernel));
  }
}

void RingDecoder::on(const abi::LaneBeginRecord& record, Bytes) {
  lane_.close(true);
  if (DescribedGraph* graph = context_->graphs.find(record.graph))
    lane_.begin(*graph, record, track_, record_time_);
  add_cost(record.setup);
}

void RingDecoder::on(const abi::CostRecord& record, Bytes) { add_cost(record.ticks); }

void RingDecoder::on(const abi::LaneEndRecord& record, Bytes) { lane_.end(record); }

void RingDecoder::on(const abi::SpanRecord& record, Bytes) {
  write(trace::Span{track_, static_cast<trace::SpanKind>(record.kind), string(record.name),
                    record.phase, record.begin, between(record.begin, record.end),
                    string(record.domain), record.floats != 0});
}

void RingDecoder::on(const abi::OpDescriptionRecord& record, Bytes rest) {
  trace::Kernel kernel{
      .name = string(record.name),
      .op = string(record.op),
      .layer = record.layer,
      .device = record.device != 0 ? string(record.device) : context_->writer.intern("CPU"),
      .backend = string(record.backend),
      .node = string(record.node)};
  for (const auto& input : items_in<abi::OperandInfo>(rest)) {
    const std::size_t rank = std::min<std::size_t>(input.rank, input.dims.size());
    kernel.inputs.push_back({string(input.type), {input.dims.begin(), input.dims.begin() + rank}});
  }
  if (record.ends_with_output != 0 && !kernel.inputs.empty()) {
    kernel.output = std::move(kernel.inputs.back());
    kernel.inputs.pop_back();
  }
  context_->ops.add(record.identity, context_->writer.intern(kernel), record.is_passing != 0);
}

// A phase mostly runs the same ops as the one before, in the same order. So this looks in a list
// first, which misses the cache less than the map. That matters because the recorder may be taking
// a core from the engine.
RingDecoder::KnownOp RingDecoder::known_op(const abi::OpRecord& record) {
  constexpr std::size_t kLongestList = 1 << 14;
  if (std::exchange(ops_phase_, record.phase) != record.phase || ops_in_phase_ == kLongestList)
    ops_in_phase_ = 0;
  if (ops_in_phase_ == ops_before_.size()) ops_before_.emplace_back();
  KnownOp& op = ops_before_[ops_in_phase_++];
  if (op.identity != record.identity) {
    const trace::KernelId kernel = context_->ops.find(record.identity);
    op = {record.identity, kernel,
          context_->writer.definitions()[kernel].backend != trace::StringId{}};
  }
  return op;
}

void RingDecoder::on(const abi::OpRecord& record, Bytes) { write_op(record, record_time_); }

void RingDecoder::on(const abi::LateOpRecord& record, Bytes) { write_op(record.op, record.end); }

void RingDecoder::write_op(const abi::OpRecord& record, abi::Ticks end) {
  const auto [identity, kernel, belongs_to_engine] = known_op(record);
  if (kernel == trace::KernelId{}) {
    if (record.begin >= own_ops_from_) ++context_->damaged_words;
    return;
  }
  own_ops_from_ = std::min(own_ops_from_, record.begin);
  if (belongs_to_engine) cost_ns_ += kStampsPerEngineOp * context_->clock.stamp_cost_ns();
  const abi::Ticks duration = between(record.begin, end);
  write(trace::KernelSpan{.track = track_,
                          .kernel = kernel,
                          .phase = record.phase,
                          .begin = record.begin,
                          .duration = duration,
                          .inner = std::min(record.inner, duration)});
}

void RingDecoder::on(const abi::KernelRecord& record, Bytes) {
  if (!knows_queue(record.queue)) return;
  trace::Kernel kernel{.name = string(record.name),
                       .device = string(record.device),
                       .backend = string(record.backend),
                       .step = string(record.step),
                       .opaque = record.opaque != 0,
                       .global_size = trimmed(record.global_size, 0, 0),
                       .local_size = trimmed(record.local_size, 0, 0)};
  const auto before_begin = [&](abi::Ticks time) {
    return time != 0 ? between(time, record.begin) : 0;
  };
  const trace::KernelSpan span{track_of(record.queue),
                               {},
                               record.phase,
                               record.launch,
                               record.begin,
                               between(record.begin, record.end),
                               before_begin(record.queued),
                               before_begin(record.submitted)};
  context_->device_kernels.write(span, std::move(kernel), record.graph, record.node);
}

void RingDecoder::on(const abi::FusedGroupsRecord& record, Bytes rest) {
  context_->device_kernels.set_fused_groups(record.graph, items_in<std::uint32_t>(rest));
}

void RingDecoder::on(const abi::TransferRecord& record, Bytes) {
  if (!knows_queue(record.queue)) return;
  write(trace::Transfer{track_of(record.queue), string(record.name), record.phase, record.launch,
                        record.begin, between(record.begin, record.end), record.bytes});
}

void RingDecoder::on(const abi::CounterRecord& record, Bytes) {
  trace::Track track = context_->writer.definitions()[track_];
  if (record.subject != 0)
    track = {trace::TrackKind::kSensor, kProbeClockId,         track.pid, 0,
             track.process_name,        string(record.subject)};
  write(trace::Counter{
      context_->writer.intern(track), string(record.name), string(record.unit), record.time,
      record.counts_ticks != 0 ? record.value / context_->ticks_per_ms() : record.value});
}

void RingDecoder::on(const abi::QueueRecord& record, Bytes) {
  trace::Track queue = context_->writer.definitions()[track_];
  queue.kind = trace::TrackKind::kQueue;
  queue.clock = record.clock;
  queue.tid = record.queue;
  queue.name = string(record.name);
  queue.device = string(record.device);
  context_->queues[record.queue] = context_->writer.intern(queue);
}

void RingDecoder::on(const abi::ClockRecord& record, Bytes) {
  // One bad snapshot of the probe's own clock would shift the times of every ring.
  if (record.clock <= kProbeClockId) {
    ++context_->damaged_words;
    return;
  }
  write(trace::ClockSnapshot{
      record.clock, record.ticks,
      static_cast<std::int64_t>(record.host_ns - context_->clock.origin_ns()), record.error_ns});
}

void RingDecoder::on(const abi::LaunchRecord& record, Bytes) {
  write(trace::Launch{track_, string(record.name), record.phase, record.launch, record.begin,
                      between(record.begin, record.end), record.operations});
}

void RingDecoder::on(const abi::MissingRecord& record, Bytes) {
  write(trace::MissingTimes{string(record.reason), record.phase, record.launch, record.operations});
}

}  // namespace lmprof::record
