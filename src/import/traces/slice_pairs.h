// Pairs a Chrome trace's begin ("B") and end ("E") events into slices, which have a duration.
#pragma once

#include <functional>

#include "import/traces/dialect.h"

namespace lmprof::import {

class SlicePairs {
 public:
  explicit SlicePairs(Conversion& conversion) : conversion_(&conversion) {}

  void add(const ChromeEvent& event, std::int64_t time);
  // Pairs the events. A begin or an end without a partner counts as lost.
  void finish(const std::function<void(const Slice&)>& take);

 private:
  struct Edge {
    std::int64_t time = 0;
    trace::StringId name{};
    trace::StringId category{};
    bool is_begin = false;
  };
  struct Thread {
    std::string pid;
    std::string tid;
    bool has_text_tid = false;
    std::vector<Edge> edges;
  };

  void pair_up(Thread& thread, const std::function<void(const Slice&)>& take);

  Conversion* conversion_;
  std::map<trace::TrackId, Thread> threads_;
};

}  // namespace lmprof::import
