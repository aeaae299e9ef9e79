// Works out which request each of a model's steps belongs to.
//
// The engine does one task at a time: a prefill, a whole answer, or the scoring of a text. So only
// a prompt has to be found again, when the task comes that goes on from it.
#pragma once

#include <array>
#include <cstdint>

#include "probe/runtime/prompt_history.h"

namespace lmprof::probe::litert {

// Where a session stands. A clone shares its original's cache until their tokens differ.
struct Place {
  const void* cache;    // only ever compared; null if it is unknown
  std::int32_t length;  // with the token that is held back

  bool operator==(const Place&) const = default;
};

struct Request {
  std::int32_t number;
  Place end;
  PromptFollower prompt;
};

// What the next step's token is, if the task goes on.
enum class Next { kNothing, kGivenToken, kSampledToken };

// Zeroed memory is a valid object.
class Requests {
 public:
  // Makes the request of a step at this place the current one. Gives kNothing if the step is its
  // task's first.
  Next begin_step(Place place, bool is_prefill);
  // The step has succeeded, and left its session this long.
  void end_step(std::int32_t length, bool is_prefill);
  void add_sampled_token() { next_ = Next::kSampledToken; }
  void end_task() { next_ = Next::kNothing; }

  Request& current() { return current_; }

 private:
  struct Waiting {
    Request request;
    std::uint64_t since;  // 0 while the entry is free
  };

  Request current_;
  Next next_;
  std::int32_t begun_;
  std::uint64_t prefills_;
  std::array<Waiting, 128> waiting_;  // prompts whose last token is yet to be evaluated
};

}  // namespace lmprof::probe::litert
