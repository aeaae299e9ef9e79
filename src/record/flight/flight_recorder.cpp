// Ends slices, marks those that are to be saved, and starts and finishes the rewrites of the file.
#include "record/flight/flight_recorder.h"

#include <algorithm>
#include <cstdio>
#include <ranges>

namespace lmprof::record {

FlightRecorder::FlightRecorder(const FlightPlan& plan, trace::Writer& writer, OutputFile& file)
    : writer_(&writer), file_(&file), retention_(plan.keep), outline_(writer) {
  if (plan.slow.has_any()) slow_.emplace(plan.slow, writer.definitions());
  writer.flush();
  constexpr std::uint64_t kHeaderBytes = sizeof(trace::FileHeader);
  first_chunks_ =
      read_extent(file.descriptor(), {kHeaderBytes, writer.file_bytes() - kHeaderBytes});
  open_slice_.whole.offset = writer.file_bytes();
  writer.set_listener(this);
}

void FlightRecorder::hear(const trace::Event& event) {
  outline_.add(event);
  facts_.add(event, open_slice_.begin_ns, writer_->definitions());
  if (slow_) slow_->add(event);
  if (const auto* begin = std::get_if<trace::PhaseBegin>(&event)) {
    open_slice_.first_phase = std::min(open_slice_.first_phase, begin->phase);
    open_slice_.last_phase = std::max(open_slice_.last_phase, begin->phase);
  }
}

// The time around a slow token shows what is usual, and what led up to it.
void FlightRecorder::save(double from_ns, std::uint64_t now_ns) {
  constexpr std::uint64_t kMarginNs = 2'000'000'000;
  if (now_ns >= next_wish_ns_) {
    wishes_for_ops_ = true;
    next_wish_ns_ = now_ns + kMarginNs;
  }
  saves_until_ns_ = now_ns + kMarginNs;
  for (TraceSlice& slice : std::views::reverse(slices_)) {
    if (slice.is_thinned || static_cast<double>(slice.end_ns + kMarginNs) <= from_ns) break;
    slice.is_saved = true;
  }
}

void FlightRecorder::end_round(std::uint64_t now_ns) {
  outline_.end_round();
  if (const auto since_ns =
          slow_ ? slow_->take_slow_since_ns(static_cast<double>(now_ns)) : std::nullopt)
    save(*since_ns, now_ns);
  if (rewrite_ && rewrite_->has_copied()) finish_rewrite();
  if (!retention_.is_complete(now_ns - open_slice_.begin_ns,
                              writer_->file_bytes() - open_slice_.whole.offset))
    return;
  end_slice(now_ns);
  if (!rewrite_ && now_ns >= next_try_ns_) start_rewrite();
}

void FlightRecorder::end_slice(std::uint64_t now_ns) {
  writer_->flush();
  TraceSlice& slice = slices_.emplace_back(std::move(open_slice_));
  slice.end_ns = now_ns;
  slice.outline = outline_.end_slice(slice.begin_ns, now_ns);
  slice.whole.bytes = writer_->file_bytes() - slice.whole.offset;
  slice.is_saved = slice.begin_ns < saves_until_ns_;
  open_slice_ = {.begin_ns = now_ns, .whole = {writer_->file_bytes()}};
  if (!slice.is_saved) return;
  TraceSlice all;
  for (const TraceSlice& saved : std::views::reverse(slices_)) {
    if (!saved.is_saved) break;
    all.first_phase = std::min(all.first_phase, saved.first_phase);
    all.last_phase = std::max(all.last_phase, saved.last_phase);
  }
  outline_.keep_detail_of(all.first_phase, all.last_phase);
}

void FlightRecorder::start_rewrite() {
  const std::vector<Fate> fates = retention_.decide(slices_, writer_->file_bytes());
  if (fates.empty()) return;
  next_past_ = past_;
  if (const auto gone = static_cast<std::size_t>(std::ranges::count(fates, Fate::kGoes)); gone > 0)
    next_past_ = trace::pack_chunk(facts_.sum_up_before(slices_[gone - 1].end_ns, *writer_),
                                   trace::Codec::kZstd);
  try {
    rewrite_.emplace(*file_, first_chunks_ + next_past_, slices_, fates, dropped_bytes_);
  } catch (const std::system_error& error) {
    give_up_rewrite(error);
  }
}

void FlightRecorder::finish_rewrite() {
  if (!rewrite_) return;
  posix::Descriptor old_file;
  try {
    old_file = rewrite_->finish(*writer_, slices_);
  } catch (const std::system_error& error) {
    return give_up_rewrite(error);
  }
  const std::uint64_t shift = rewrite_->shift();
  rewrite_.reset();
  past_ = std::move(next_past_);
  dropped_bytes_ += shift;
  open_slice_.whole.offset -= shift;
  outline_.move_down(shift);
  join_thinned_slices();
  closing_ = std::async(std::launch::async | std::launch::deferred,
                        [file = std::move(old_file)]() mutable { file = {}; });
}

void FlightRecorder::join_thinned_slices() {
  for (TraceSlice& slice : std::exchange(slices_, {})) {
    TraceSlice* last = slices_.empty() ? nullptr : &slices_.back();
    if (last != nullptr && last->is_thinned && slice.is_thinned &&
        last->whole.bytes + slice.whole.bytes <= retention_.largest_slice_bytes()) {
      last->end_ns = slice.end_ns;
      last->whole.bytes += slice.whole.bytes;
    } else {
      slices_.push_back(std::move(slice));
    }
  }
}

// Nothing is lost, but the trace outgrows its bound until a later try works.
void FlightRecorder::give_up_rewrite(const std::system_error& error) {
  constexpr std::uint64_t kPauseNs = 30'000'000'000;
  rewrite_.reset();
  if (std::exchange(next_try_ns_, open_slice_.begin_ns + kPauseNs) != 0) return;
  const std::string text = "--keep could not drop old detail: " + error.code().message() +
                           ". It needs room for a second copy of the trace, in the same folder.";
  std::fprintf(stderr, "lmprof: %s\n", text.c_str());
  writer_->write(trace::Note{writer_->intern(text)});
}

}  // namespace lmprof::record
