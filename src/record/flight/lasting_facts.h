// Remembers what a trace says only once, such as a model's name, so that it outlasts the slices
// that said it.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "trace/writer.h"

namespace lmprof::record {

class LastingFacts {
 public:
  // `slice_ns` is when the event's slice began.
  void add(const trace::Event& event, std::uint64_t slice_ns,
           const trace::WrittenDefinitions& defined);
  // The payload of a chunk that stands in for all slices before `ns`.
  std::string sum_up_before(std::uint64_t ns, trace::Writer& writer);

 private:
  template <class Fact>
  struct Dated {
    std::uint64_t ns = 0;
    Fact fact;
  };
  struct Context {
    std::uint64_t last_used_ns = 0;
    std::map<trace::StringId, Dated<trace::Property>> properties;  // dated by their first value
  };

  void forget_old_contexts(std::uint64_t ns);

  std::map<trace::ContextId, Context> contexts_;
  std::map<trace::StringId, Dated<trace::Note>> notes_;
  std::map<std::pair<std::int32_t, std::int64_t>, Dated<trace::ThreadName>> thread_names_;
  // The device's sensors, dated by their last value. One that doesn't change is not written again.
  std::map<std::pair<trace::TrackId, trace::StringId>, Dated<trace::Counter>> readings_;
};

}  // namespace lmprof::record
