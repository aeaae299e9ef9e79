// Collects the events of another tool's ("foreign") trace, and writes them as lmprof's. They come
// in any order, so a few numbers are kept for each until the whole file has been read.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "trace/writer.h"

namespace lmprof::import {

// Times are nanoseconds on the foreign file's clock.
struct Range {
  trace::TrackId track{};
  trace::StringId name{};
  std::int64_t begin = 0;
  std::int64_t duration = 0;

  std::int64_t end() const { return begin + duration; }
};

struct ForeignPhase {
  Range range;
  trace::PhaseDetail detail{};
  std::uint32_t tokens = 0;
  std::vector<trace::SequenceTokens> sequences;
};

// A kernel, a copy or another span of time that belongs to a phase.
struct Work {
  enum class Kind : std::uint8_t { kKernel, kCopy, kStep, kUnobserved, kDeviceWait };

  Kind kind{};
  trace::KernelId kernel{};
  Range range;
  trace::PhaseId phase = 0;
  trace::LaunchId launch = 0;
  std::uint64_t bytes = 0;
  trace::Ticks queued_before = 0;
  trace::Ticks submitted_before = 0;
};

// Reasons for Conversion::lose.
inline constexpr const char* kSliceWithoutBegin = "slice(s) whose begin is not in the file";
inline constexpr const char* kSliceWithoutEnd = "slice(s) whose end is not in the file";

// Gives the text back, or throws std::runtime_error if it is too long for a name.
std::string_view within_name_limit(std::string_view text);

class Conversion {
 public:
  explicit Conversion(trace::Writer& writer) : writer_(&writer) {}

  trace::StringId name(std::string_view words);
  const std::string& text(trace::StringId id) const { return writer_->definitions()[id]; }
  trace::KernelId kernel(const trace::Kernel& value) { return writer_->intern(value); }
  // Ids may be any text.
  trace::TrackId thread(std::string_view pid, std::string_view tid);
  trace::TrackId queue(trace::StringId device, trace::StringId stream);

  void add_marker(const Range& range);
  // Adds a marker that need not nest with the others on its thread.
  void add_floating_marker(const Range& range);
  trace::PhaseId add_phase(ForeignPhase phase);
  trace::LaunchId add_launch(const Range& call, trace::PhaseId phase);
  void add_work(const Work& work);
  // Adds a kernel that ran `count` times, outside any phase. The calls share the range equally.
  void add_calls(const Work& all, std::uint64_t count);

  // Counts events that were left out. `what` follows the count, as in "3 slice(s) with no time".
  void lose(const std::string& what, std::uint64_t count = 1) { losses_[what] += count; }
  void note(const std::string& text) { notes_.insert(text); }
  void set_source(const std::string& tool) { source_ = tool; }
  // The Unix time at which the file's clock reads 0.
  void set_base_unix_ns(std::int64_t ns) { base_unix_ns_ = ns; }

  void finish(bool is_cut);

 private:
  struct Launch {
    Range call;
    trace::PhaseId phase = 0;
    std::uint32_t unwritten_operations = 0;
  };

  std::int32_t number_for(std::string_view id);
  void cover(const Range& range);
  trace::Ticks ticks(std::int64_t ns) const { return static_cast<trace::Ticks>(ns - first_ns_); }
  void write_facts();
  void write_in_order();
  void write_calls();
  void write_phase(trace::PhaseId id);
  void write_work(const Work& work);

  trace::Writer* writer_;
  std::unordered_map<std::string_view, trace::StringId> names_;
  std::unordered_map<std::string, trace::TrackId> threads_;
  std::map<std::pair<trace::StringId, trace::StringId>, trace::TrackId> queues_;
  std::map<std::string, std::int32_t, std::less<>> made_up_numbers_;
  struct {
    std::string pid;
    std::string tid;
    trace::TrackId track{};
  } last_thread_;

  std::deque<Range> markers_;
  std::deque<Range> floating_markers_;
  std::deque<ForeignPhase> phases_;
  std::deque<Launch> launches_;
  std::deque<Work> work_;
  std::deque<std::pair<Work, std::uint64_t>> calls_;
  std::int64_t first_ns_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t last_ns_ = std::numeric_limits<std::int64_t>::min();

  std::map<std::string, std::uint64_t> losses_;
  std::set<std::string> notes_;
  std::string source_ = "Chrome trace";
  std::int64_t base_unix_ns_ = 0;
};

}  // namespace lmprof::import
