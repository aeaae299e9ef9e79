// Matches a Chrome trace's begin and end events on each thread, even if they don't nest properly.
#include "import/traces/slice_pairs.h"

#include <algorithm>

namespace lmprof::import {
namespace {

// Bounds the search for a partner by name, which a file could otherwise make quadratic.
constexpr std::ptrdiff_t kFarthestPartner = 256;

}  // namespace

void SlicePairs::add(const ChromeEvent& event, std::int64_t time) {
  Thread& thread = threads_[conversion_->thread(event.pid, event.tid)];
  if (thread.edges.empty())
    thread = {std::string(event.pid), std::string(event.tid), event.has_text_tid};
  thread.edges.push_back(
      {time, conversion_->name(event.name), conversion_->name(event.category), event.type == "B"});
}

// An end closes the innermost open slice of its name. If there is none, it closes the innermost.
void SlicePairs::pair_up(Thread& thread, const std::function<void(const Slice&)>& take) {
  std::vector<Edge>& edges = thread.edges;
  std::ranges::stable_sort(edges, {}, &Edge::time);
  ChromeEvent event{.pid = thread.pid, .tid = thread.tid, .has_text_tid = thread.has_text_tid};
  std::vector<Edge> open;
  for (auto edge = edges.begin(); edge != edges.end(); ++edge) {
    if (edge->is_begin) {
      open.push_back(*edge);
      continue;
    }
    const auto begins_it = [&](const Edge& other) {
      return other.is_begin && (other.name == edge->name || edge->name == trace::StringId{});
    };
    const auto outermost = open.rbegin() + std::min(kFarthestPartner, std::ssize(open));
    auto partner = std::find_if(open.rbegin(), outermost, begins_it);
    if (partner == outermost) {
      // A writer that sorts by time may put a very short slice's end first.
      const auto farthest = edge + std::min(kFarthestPartner, edges.end() - edge);
      const auto twin = std::find_if(edge, farthest, [&](const Edge& other) {
        return other.time > edge->time || begins_it(other);
      });
      if (twin != farthest && twin->time == edge->time) {
        std::iter_swap(edge, twin);
        open.push_back(*edge);
        continue;
      }
      partner = open.rbegin();
    }
    if (open.empty()) {
      conversion_->lose(kSliceWithoutBegin);
      continue;
    }
    event.name = conversion_->text(partner->name);
    event.category = conversion_->text(partner->category);
    take({event, partner->time, edge->time - partner->time});
    open.erase(std::next(partner).base());
  }
  conversion_->lose(kSliceWithoutEnd, open.size());
}

void SlicePairs::finish(const std::function<void(const Slice&)>& take) {
  for (auto& [track, thread] : threads_) pair_up(thread, take);
  threads_.clear();
}

}  // namespace lmprof::import
