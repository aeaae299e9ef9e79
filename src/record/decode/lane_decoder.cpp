// Works out each kernel's duration and barrier wait from one thread's stamps (abi/ring.h).
#include "record/decode/lane_decoder.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace lmprof::record {

// Times are rounded to about 16 ns, the cost of reading the clock. Finer digits would be noise that
// makes the file larger.
LaneDecoder::LaneDecoder(trace::Writer& writer, Barriers& barriers, abi::Ticks ticks_per_ms)
    : writer_(&writer),
      barriers_(&barriers),
      grain_(std::bit_floor(std::max<abi::Ticks>(1, ticks_per_ms * 16 / 1'000'000))) {}

void LaneDecoder::begin(DescribedGraph& graph, const abi::LaneBeginRecord& record,
                        trace::TrackId track, abi::Ticks time) {
  graph_ = &graph;
  lanes_ = record.lanes;
  run_.track = track;
  run_.phase = record.phase;
  run_.lane = record.lane;
  run_.waits_known = record.lanes > 0;
  last_stamp_time_ = settled_until_ = time;
  last_tag_ = abi::Tag::kRecord;
  if (lanes_ > 1) {
    arrivals_ = barriers_->arrivals_of(record);
    wake_ups_ = &graph.wake_ups_of(record.lane, lanes_);
  }
  marked_waits_ = settled_waits_ = node_place_ = 0;
  has_node_ = is_abandoned_ = ends_with_wait_ = false;
}

bool LaneDecoder::add(abi::Word stamp) {
  using enum abi::Tag;
  const abi::Tag tag = abi::tag_of(stamp);
  if (graph_ == nullptr || (tag != kNodeStart && (last_tag_ == kRecord || arrivals_ == nullptr))) {
    return false;
  }
  const abi::Ticks time = abi::stamp_ticks(stamp, last_stamp_time_);
  const std::uint32_t value = abi::stamp_value(stamp);
  if (tag == kNodeStart) {
    marks_.push_back({Mark::Kind::kNodeStart, value, time});
  } else if (tag == kWaitEnd) {
    const abi::Ticks longest = time - last_stamp_time_;
    const abi::Ticks wait =
        value == abi::kLongWait ? longest : std::min<abi::Ticks>(value, longest);
    add_wait(Mark::Kind::kTimedWait, time - wait, time);
  } else if (value == abi::kEndNotTimed) {
    add_wait(Mark::Kind::kUntimedWait, time, 0);
  }
  last_stamp_time_ = time;
  last_tag_ = tag;
  return true;
}

void LaneDecoder::add_wait(Mark::Kind kind, abi::Ticks begin, abi::Ticks end) {
  marks_.push_back({kind, 0, begin, end});
  arrivals_->add(marked_waits_++, begin);
}

void LaneDecoder::settle(abi::Ticks given_up) {
  auto mark = marks_.begin();
  for (; mark != marks_.end(); ++mark) {
    if (is_abandoned_) {
      settled_until_ = std::max({settled_until_, mark->begin, mark->end});
      continue;
    }
    if (mark->kind == Mark::Kind::kNodeStart) {
      start_node(*mark);
      continue;
    }
    const std::optional<abi::Ticks> last_arrival = next_last_arrival();
    if (!last_arrival && mark->kind == Mark::Kind::kUntimedWait && mark->begin >= given_up) break;
    settle_wait(*mark, last_arrival);
  }
  marks_.erase(marks_.begin(), mark);
}

// A node that follows an untimed wait is stamped with that wait's begin, and starts at its end.
void LaneDecoder::start_node(const Mark& mark) {
  settled_until_ = std::max(settled_until_, mark.begin);
  const std::size_t place = graph_->place_of(mark.node, node_place_);
  if (std::exchange(has_node_, true)) {
    end_node(place, settled_until_);
  } else {
    run_.begin = settled_until_;
  }
  node_place_ = place;
  node_start_ = settled_until_;
  node_wait_ = 0;
  ends_with_wait_ = false;
}

std::optional<abi::Ticks> LaneDecoder::next_last_arrival() const {
  const std::optional<abi::Ticks> time = arrivals_->last_at(settled_waits_);
  return time && barriers_->is_possible(*time) ? time : std::nullopt;
}

void LaneDecoder::settle_wait(const Mark& wait, std::optional<abi::Ticks> last_arrival) {
  const bool is_timed = wait.kind == Mark::Kind::kTimedWait;
  const abi::Ticks begin = std::max(settled_until_, wait.begin);
  abi::Ticks end = std::max(begin, wait.end);
  if (last_arrival && is_timed) {
    barriers_->learn_from({settled_waits_, settled_until_, *last_arrival, end}, *wake_ups_);
  } else if (last_arrival) {
    end = std::max(begin, *last_arrival + wake_ups_->usual_at(settled_waits_));
  } else if (!is_timed) {
    is_abandoned_ = true;
    barriers_->distrust();
  }
  ends_with_wait_ = true;
  node_wait_ += end - begin;
  settled_until_ = end;
  ++settled_waits_;
}

void LaneDecoder::end_node(std::size_t next_place, abi::Ticks time) {
  // With several threads, each node ends at a barrier. If this one shows no wait, the barrier is
  // not hooked everywhere, and the waits that were seen are incomplete.
  if (lanes_ > 1 && !ends_with_wait_) run_.waits_known = false;
  const trace::KernelId kernel = graph_->kernel_between(node_place_, next_place, *writer_);
  const abi::Ticks duration = time - node_start_;
  const bool is_gap = kernel == trace::KernelId{};
  if (is_gap && !sequence_.kernels.empty() && sequence_.kernels.back() == kernel) {
    run_.durations.back() += duration;
    return;
  }
  sequence_.kernels.push_back(kernel);
  run_.durations.push_back(duration);
  if (lanes_ > 1) run_.waits.push_back(is_gap ? 0 : node_wait_);
  if (run_.durations.size() == abi::kMaxNodes) {
    write_run();
    run_.begin = time;
  }
}

// Rounds the times to `grain_`. What is cut off one duration is added to the next, so that rounding
// errors don't add up. A wait has two uncertain ends, and is rounded to twice as much.
void LaneDecoder::round_times() {
  const abi::Ticks fraction = grain_ - 1;
  abi::Ticks carried = 0;
  for (abi::Ticks& duration : run_.durations) {
    carried += duration;
    duration = carried & ~fraction;
    carried &= fraction;
  }
  if (grain_ == 1) return;
  for (std::size_t place = 0; place < run_.waits.size(); ++place)
    run_.waits[place] = std::min(run_.waits[place] + grain_, run_.durations[place]) & -(2 * grain_);
}

void LaneDecoder::write_run() {
  if (!run_.durations.empty()) {
    if (!run_.waits_known) run_.waits.clear();
    round_times();
    run_.graph = graph_->intern_sequence(sequence_, *writer_);
    writer_->write(run_);
  }
  sequence_.kernels.clear();
  run_.durations.clear();
  run_.waits.clear();
}

void LaneDecoder::end(const abi::LaneEndRecord& record) {
  if (graph_ == nullptr) return;
  settle(UINT64_MAX);
  const abi::Ticks end = std::max(record.time, settled_until_);
  if (record.cut == 0 && has_node_ && !is_abandoned_) end_node(graph_->size(), end);
  if (record.cut == 0 && is_abandoned_ && run_.lane == 0) {
    writer_->write(trace::Span{run_.track, trace::SpanKind::kUnobserved,
                               writer_->intern("another thread's events were lost"), run_.phase,
                               node_start_, end - node_start_});
  }
  write_run();
  graph_ = nullptr;
  arrivals_ = nullptr;
  marks_.clear();
}

void LaneDecoder::close(bool run_is_over) {
  if (graph_ == nullptr) return;
  settle(UINT64_MAX);
  const bool reached_end = run_is_over || node_place_ + 1 >= graph_->size();
  const bool has_end = run_.lane != 0 && reached_end && ends_with_wait_;
  end({.time = settled_until_, .cut = has_end ? 0U : 1U});
}

void LaneDecoder::write_if_older(abi::Ticks time) {
  if (graph_ == nullptr) return;
  settle(0);
  // No thread passes a barrier without the others, and a probe holds back only a few arrivals. So
  // what is still missing of an old one is lost.
  constexpr std::size_t kMostHeldBack = 8;
  if (marked_waits_ > settled_waits_ + kMostHeldBack) settle(std::min(time, last_stamp_time_));
  if (run_.durations.empty() || run_.begin >= time) return;
  write_run();
  run_.begin = node_start_;
}

}  // namespace lmprof::record
