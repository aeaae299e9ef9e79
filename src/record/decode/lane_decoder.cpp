// Works out each kernel's duration and barrier wait from one thread's stamps (abi/ring.h).
#include "record/decode/lane_decoder.h"

#include <algorithm>
#include <bit>

namespace lmprof::record {

// Times are rounded to about 16 ns, the cost of reading the clock. Finer digits would be noise that
// makes the file larger.
LaneDecoder::LaneDecoder(trace::Writer& writer, abi::Ticks ticks_per_ms)
    : writer_(&writer),
      grain_(std::bit_floor(std::max<abi::Ticks>(1, ticks_per_ms * 16 / 1'000'000))) {}

void LaneDecoder::begin(DescribedGraph& graph, const abi::LaneBeginRecord& record,
                        trace::TrackId track, abi::Ticks time) {
  graph_ = &graph;
  lanes_ = record.lanes;
  run_.track = track;
  run_.phase = record.phase;
  run_.lane = record.lane;
  run_.waits_known = record.lanes > 0;
  last_time_ = time;
  last_tag_ = abi::Tag::kRecord;
  node_place_ = 0;
}

bool LaneDecoder::add(abi::Word stamp) {
  const abi::Tag tag = abi::tag_of(stamp);
  if (graph_ == nullptr || (last_tag_ == abi::Tag::kRecord && tag != abi::Tag::kNodeStart)) {
    return false;
  }
  const abi::Ticks time = abi::stamp_ticks(stamp, last_time_);
  if (tag == abi::Tag::kNodeStart) {
    const std::size_t place = graph_->place_of(abi::stamp_value(stamp), node_place_);
    if (last_tag_ == abi::Tag::kRecord) {
      run_.begin = time;
    } else {
      end_node(place, time);
    }
    node_place_ = place;
    node_start_ = time;
    node_wait_ = 0;
  } else if (tag == abi::Tag::kWaitEnd) {
    const abi::Ticks since_last = time - last_time_;
    node_wait_ += last_tag_ == abi::Tag::kWaitBegin
                      ? since_last
                      : std::min<abi::Ticks>(abi::stamp_value(stamp), since_last);
  }
  last_time_ = time;
  last_tag_ = tag;
  return true;
}

void LaneDecoder::end_node(std::size_t next_place, abi::Ticks time) {
  // With several threads, each node ends at a barrier. If this one shows no wait, the barrier is
  // not hooked everywhere, and the waits that were seen are incomplete.
  if (lanes_ > 1 && last_tag_ != abi::Tag::kWaitEnd) run_.waits_known = false;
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
// errors don't add up.
void LaneDecoder::round_times() {
  const abi::Ticks fraction = grain_ - 1;
  abi::Ticks carried = 0;
  for (abi::Ticks& duration : run_.durations) {
    carried += duration;
    duration = carried & ~fraction;
    carried &= fraction;
  }
  for (std::size_t place = 0; place < run_.waits.size(); ++place)
    run_.waits[place] =
        std::min((run_.waits[place] + grain_ / 2) & ~fraction, run_.durations[place]);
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
  if (record.cut == 0 && last_tag_ != abi::Tag::kRecord) {
    end_node(graph_->size(), std::max(record.time, last_time_));
  }
  write_run();
  graph_ = nullptr;
}

void LaneDecoder::close(bool run_is_over) {
  if (graph_ == nullptr) return;
  const bool reached_end = run_is_over || node_place_ + 1 >= graph_->size();
  const bool has_end = run_.lane != 0 && reached_end && last_tag_ == abi::Tag::kWaitEnd;
  end({.time = last_time_, .cut = has_end ? 0U : 1U});
}

void LaneDecoder::write_if_older(abi::Ticks time) {
  if (graph_ == nullptr || run_.durations.empty() || run_.begin >= time) return;
  write_run();
  run_.begin = node_start_;
}

}  // namespace lmprof::record
