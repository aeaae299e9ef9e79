// Keeps a trace within bounds while it is written, for `record --keep`.
//
// It hears every event, cuts the trace into slices, and has each slice's outline written beside it.
// From time to time it replaces the file with one in which old slices are only their outlines. The
// file under the trace's name is a whole trace at every moment.
#pragma once

#include <deque>
#include <future>
#include <optional>
#include <string>
#include <utility>

#include "record/flight/lasting_facts.h"
#include "record/flight/outline.h"
#include "record/flight/retention.h"
#include "record/flight/rewrite.h"
#include "record/flight/slow_watch.h"

namespace lmprof::record {

// Times are those of the trace's clock 0.
class FlightRecorder : trace::Writer::Listener {
 public:
  // What the writer has written so far stays for good.
  FlightRecorder(const FlightPlan& plan, trace::Writer& writer, OutputFile& file);
  FlightRecorder(const FlightRecorder&) = delete;
  FlightRecorder& operator=(const FlightRecorder&) = delete;
  ~FlightRecorder() override { writer_->set_listener(nullptr); }

  void end_round(std::uint64_t now_ns);
  void save_recent_detail(std::uint64_t now_ns) { save(0, now_ns); }
  // Whether a step should have its ops timed now, so that what is being saved has some. At --level
  // auto the slow step itself may be untouched.
  bool take_wish_for_ops() { return std::exchange(wishes_for_ops_, false); }
  // Waits for the rewrite that is under way, if any.
  void finish_rewrite();

 private:
  void hear(const trace::Event& event) override;
  void end_chunk() override { outline_.end_chunk(); }

  void save(double from_ns, std::uint64_t now_ns);
  void end_slice(std::uint64_t now_ns);
  void start_rewrite();
  void join_thinned_slices();
  void give_up_rewrite(const std::system_error& error);

  trace::Writer* writer_;
  OutputFile* file_;
  Retention retention_;
  Outline outline_;
  LastingFacts facts_;
  std::optional<SlowWatch> slow_;

  std::string first_chunks_;
  // The chunk that stands in for the slices that are gone, in this file and in the next.
  std::string past_;
  std::string next_past_;
  std::deque<TraceSlice> slices_;
  TraceSlice open_slice_;
  std::uint64_t saves_until_ns_ = 0;
  bool wishes_for_ops_ = false;
  std::uint64_t next_wish_ns_ = 0;

  std::optional<Rewrite> rewrite_;
  std::future<void> closing_;
  std::uint64_t dropped_bytes_ = 0;
  std::uint64_t next_try_ns_ = 0;  // after a rewrite has failed
};

}  // namespace lmprof::record
