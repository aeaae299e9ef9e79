// Turns a sequence's positions into counts of tokens. The two differ under M-RoPE, which gives an
// image many embeddings and few positions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "trace/events.h"

namespace lmprof::analysis {

class Depths {
 public:
  // Whether a part at this position goes on from the embeddings that were evaluated last.
  bool follows_embeddings(std::int64_t position) const {
    return embeddings_at_ >= 0 && position >= embeddings_at_ && position <= embeddings_end_;
  }

  // Records that `part` is evaluated. Returns the number of tokens before it, or -1 if unknown.
  std::int32_t advance(const trace::SequenceTokens& part, bool goes_on) {
    if (part.depth < 0) return -1;
    const bool is_embeddings = part.input == trace::Input::kEmbeddings;
    const bool after_embeddings = goes_on && follows_embeddings(part.depth);
    while (!surpluses_.empty() && surpluses_.back().from > part.depth) surpluses_.pop_back();
    if (after_embeddings && !is_embeddings && end_ != at(part.depth))
      surpluses_.push_back({part.depth, end_ - part.depth});
    const std::int32_t depth = after_embeddings ? narrowed(end_) : at(part.depth);
    end_ = std::int64_t{depth} + part.tokens;
    if (!is_embeddings || !after_embeddings) embeddings_at_ = is_embeddings ? part.depth : -1;
    embeddings_end_ =
        std::max<std::int64_t>(after_embeddings ? embeddings_end_ : 0, part.depth) + part.tokens;
    return depth;
  }

  // The number of tokens before `position`, which must lie after the start of the last part.
  std::int32_t at(std::int64_t position) const {
    if (position < 0) return -1;
    return narrowed(position + (surpluses_.empty() ? 0 : surpluses_.back().tokens));
  }

 private:
  struct Surplus {
    std::int64_t from;    // from this position on,
    std::int64_t tokens;  // there are so many more tokens than positions
  };

  static std::int32_t narrowed(std::int64_t depth) {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(depth, 0, INT32_MAX));
  }

  std::vector<Surplus> surpluses_;
  std::int64_t end_ = 0;
  std::int64_t embeddings_at_ = -1;
  std::int64_t embeddings_end_ = 0;  // as if each embedding had a position of its own
};

}  // namespace lmprof::analysis
