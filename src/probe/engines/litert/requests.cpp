// Keeps the prompts that wait for a task, and hands each to the first one that goes on from it.
#include "probe/engines/litert/requests.h"

#include <algorithm>
#include <utility>

namespace lmprof::probe::litert {

Next Requests::begin_step(Place place, bool is_prefill) {
  const Next next = std::exchange(next_, Next::kNothing);
  if (next != Next::kNothing && !is_prefill && place.length == current_.end.length) return next;
  Waiting* found = nullptr;
  for (Waiting& each : waiting_) {
    const Place& end = each.request.end;
    // An empty cache may lie where that of a deleted session did.
    if (place.length == 0 && place.cache != nullptr && end.cache == place.cache) each.since = 0;
    if (each.since == 0 || end != place) continue;
    // Where caches are unknown, several may fit. A prompt's pieces tend to follow each other, and
    // answers to come in the order of their prompts.
    if (found == nullptr || (each.since > found->since) == is_prefill) found = &each;
  }
  if (found != nullptr) {
    current_ = found->request;
    found->since = 0;
  } else {
    current_ = {.number = begun_++, .end = place};
  }
  return Next::kNothing;
}

void Requests::end_step(std::int32_t length, bool is_prefill) {
  current_.end.length = length;
  if (is_prefill) {
    *std::ranges::min_element(waiting_, {}, &Waiting::since) = {current_, ++prefills_};
  } else {
    next_ = Next::kGivenToken;
  }
}

}  // namespace lmprof::probe::litert
