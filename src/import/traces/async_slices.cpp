// Pairs a Chrome trace's asynchronous begin and end events, and adds each pair as a marker.
#include "import/traces/async_slices.h"

#include <algorithm>

#include "import/traces/json_reader.h"

namespace lmprof::import {

bool AsyncSlices::is_edge(const ChromeEvent& event) {
  return event.type == "b" || event.type == "e" || event.type == "S" || event.type == "F";
}

void AsyncSlices::add(const ChromeEvent& event, std::int64_t time) {
  // An "id2" is an object, which may be spaced in any way, and may be local to its process.
  std::string id(event.id);
  std::erase_if(id, is_json_space);
  if (id.find("\"local\"") != std::string::npos) id += event.pid;
  edges_[{conversion_->name(event.name), std::string(event.category), id}].push_back(
      {time, conversion_->thread(event.pid, event.tid), event.type == "b" || event.type == "S"});
}

void AsyncSlices::finish() {
  for (auto& [key, edges] : edges_) {
    std::ranges::stable_sort(edges, {}, &Edge::time);
    std::vector<Edge> open;
    for (const Edge& edge : edges) {
      if (edge.is_begin) {
        open.push_back(edge);
      } else if (open.empty()) {
        conversion_->lose(kSliceWithoutBegin);
      } else {
        const Edge& begin = open.back();
        conversion_->add_floating_marker(
            {begin.track, std::get<0>(key), begin.time, edge.time - begin.time});
        open.pop_back();
      }
    }
    conversion_->lose(kSliceWithoutEnd, open.size());
  }
}

}  // namespace lmprof::import
