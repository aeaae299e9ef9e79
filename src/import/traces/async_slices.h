// Makes markers from a Chrome trace's asynchronous events: a begin ("b", or the older "S") and an
// end ("e" or "F") with the same category, name and id, on any threads.
#pragma once

#include <tuple>

#include "import/traces/chrome_event.h"
#include "import/traces/conversion.h"

namespace lmprof::import {

class AsyncSlices {
 public:
  explicit AsyncSlices(Conversion& conversion) : conversion_(&conversion) {}

  static bool is_edge(const ChromeEvent& event);
  void add(const ChromeEvent& event, std::int64_t time);
  // Pairs the events. A begin or an end without a partner counts as lost.
  void finish();

 private:
  struct Edge {
    std::int64_t time = 0;
    trace::TrackId track{};
    bool is_begin = false;
  };

  Conversion* conversion_;
  std::map<std::tuple<trace::StringId, std::string, std::string>, std::vector<Edge>> edges_;
};

}  // namespace lmprof::import
