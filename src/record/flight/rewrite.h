// Builds a trace's next file from the parts of it that stay. The copying has a thread of its own,
// since the rings must be drained meanwhile.
#pragma once

#include <deque>
#include <future>
#include <string>
#include <vector>

#include "record/flight/retention.h"
#include "record/output/output_file.h"
#include "trace/writer.h"

namespace lmprof::record {

// All of these throw std::system_error, and then leave the trace as it was.
std::string read_extent(int file, trace::Extent extent);

class Rewrite {
 public:
  // The new file has `first_chunks`, and then the slices as their fates say. `dropped_bytes` is as
  // in trace::Replacement, for the present file.
  Rewrite(OutputFile& file, std::string first_chunks, const std::deque<TraceSlice>& slices,
          const std::vector<Fate>& fates, std::uint64_t dropped_bytes);
  Rewrite(const Rewrite&) = delete;
  Rewrite& operator=(const Rewrite&) = delete;
  ~Rewrite();

  bool has_copied() const;
  // Adds what was written meanwhile, and moves the writer and the slices to the new file. Gives the
  // old one, which can take long to close.
  posix::Descriptor finish(trace::Writer& writer, std::deque<TraceSlice>& slices);
  // By how much the offsets of later bytes are lower.
  std::uint64_t shift() const { return old_end_ - new_end_; }

 private:
  struct Part {
    trace::Extent extent;
    bool is_outline = false;
  };

  void copy(const Part& part) const;

  OutputFile* file_;
  int old_file_;
  posix::Descriptor new_file_;
  std::size_t slice_count_;
  std::deque<TraceSlice> new_slices_;
  std::uint64_t old_end_;
  std::uint64_t new_end_ = 0;
  std::future<void> copied_;
};

}  // namespace lmprof::record
