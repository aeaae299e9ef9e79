// Plays servers that work as llama-server does into the classifier, and expects the truth back.
#include <gtest/gtest.h>

#include <random>

#include "unit/engine_facts.h"
#include "unit/index_check.h"

namespace lmprof::analysis {
namespace {

using trace::Input;
using Change = trace::SequenceChange::Kind;

struct Truth {
  std::int32_t slot = 0;
  trace::Ticks begin_us = 0;
  std::int32_t reused = 0;
  std::uint64_t prompt = 0;
  std::uint64_t generated = 0;
  Drafts drafts;
  trace::Ticks encode_us = 0;
  std::optional<trace::Ticks> first_token_us;
};

struct Slot {
  enum class Stage { kIdle, kPrompt, kAnswer };

  Stage stage{};
  std::vector<std::int32_t> cache;  // each token's position. An image's all share one
  std::int32_t next = 0;            // position
  bool holds_images = false;
  bool was_cut_short = false;      // in its prompt
  std::vector<std::int32_t> todo;  // of its prompt: runs of text, and images as negative sizes
  std::uint64_t wanted = 0;
  std::optional<std::size_t> request;  // once it has been evaluated
  std::uint32_t to_check_again = 0;    // after a checkpoint was restored
  std::uint32_t drafts = 0;

  void append(std::int32_t tokens) {
    for (; tokens > 0; --tokens) cache.push_back(next++);
  }
};

class Server : public testing::Facts {
 public:
  explicit Server(unsigned seed) : random_(seed) {
    set("settings.batch_size", batch_size_);
    for (context = 1; context <= (has_drafter_ ? 2U : 1U); ++context) {
      for (int count = between(0, 2); count > 0; --count) {
        batch({part(0, 0, between(1, 2), Input::kSpecialTokens)});
        change(Change::kRemoved);
      }
    }
    context = 1;
    for (int waiting = between(1, 12); waiting > 0 || is_busy();) {
      if (!is_busy() && one_in(2)) now_us += 2'000'000;
      for (Slot& slot : slots_) {
        if (slot.stage == Slot::Stage::kIdle && waiting > 0 && one_in(2)) {
          admit(slot);
          --waiting;
        }
      }
      step();
    }
  }

  bool has_drafter() const { return has_drafter_; }
  std::vector<Truth> truths;

 private:
  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  bool one_in(int times) { return between(1, times) == 1; }
  std::int32_t number_of(const Slot& slot) const {
    return static_cast<std::int32_t>(&slot - slots_.data());
  }
  bool is_busy() const {
    return std::ranges::any_of(slots_,
                               [](const Slot& slot) { return slot.stage != Slot::Stage::kIdle; });
  }

  void admit(Slot& slot) {
    // Going on at once from all of a cancelled prompt can't be told from not cancelling it.
    const int most = static_cast<int>(slot.cache.size()) - (slot.was_cut_short ? 1 : 0);
    int reused = one_in(3) ? most : between(0, most);
    const auto is_in_image = [&](int token) {
      return token < std::ssize(slot.cache) && token > 0 &&
             slot.cache[token] == slot.cache[token - 1];
    };
    while (is_in_image(reused)) --reused;
    if (slot.holds_images && reused == std::ssize(slot.cache)) reused = 0;
    if (reused < std::ssize(slot.cache)) slot.next = slot.cache[reused];
    slot.cache.resize(reused);
    slot.todo = {one_in(3) ? 1 : between(1, 70)};
    if (one_in(4)) slot.todo.insert(slot.todo.begin(), -between(4, 40));
    if (slot.todo.size() > 1 && (reused > 0 || one_in(2)))
      slot.todo.insert(slot.todo.begin(), between(1, 9));
    slot = {.stage = Slot::Stage::kPrompt,
            .cache = slot.cache,
            .next = slot.next,
            .holds_images = slot.holds_images && reused > 0,
            .todo = slot.todo,
            .wanted = static_cast<std::uint64_t>(between(1, 30))};
  }

  Truth& truth_of(Slot& slot) {
    if (!slot.request) {
      slot.request = truths.size();
      truths.push_back({number_of(slot), now_us, static_cast<std::int32_t>(slot.cache.size())});
    }
    return truths[*slot.request];
  }

  void evaluate(const Parts& parts) {
    batch(parts, {}, between(100, 3000));
    if (!has_drafter_) return;
    Parts repeated = parts;
    for (trace::SequenceTokens& each : repeated) each.input = Input::kGiven;
    context = 2;
    batch(repeated, {}, 50);
    context = 1;
  }

  // Under M-RoPE, all of its embeddings are at one position, and it takes a few.
  void add_image(Slot& slot) {
    const std::int32_t size = -slot.todo.front();
    slot.todo.erase(slot.todo.begin());
    Truth& truth = truth_of(slot);
    encode(truth.encode_us = between(1000, 900'000));
    for (std::int32_t done = 0; done < size; done += batch_size_)
      evaluate({part(number_of(slot), slot.next, std::min(batch_size_, size - done),
                     Input::kEmbeddings, 0)});
    truth.prompt += size;
    slot.cache.insert(slot.cache.end(), size, slot.next);
    slot.next += between(2, 4);
    slot.holds_images = true;
  }

  void draft(Slot& slot) {
    const auto left = static_cast<int>(slot.wanted - truth_of(slot).generated);
    slot.drafts = slot.to_check_again > 0 ? slot.to_check_again
                  : speculates_           ? between(0, std::min(4, left - 1))
                                          : 0;
    if (!has_drafter_ || slot.to_check_again > 0) return;
    context = 2;
    for (std::int32_t step = 0; std::cmp_less(step, std::max(slot.drafts, 1U)); ++step) {
      batch({part(number_of(slot), slot.next + step, 1,
                  step == 0 ? Input::kSampledElsewhere : Input::kSampled)},
            {}, 50);
      sample(number_of(slot), slot.next + step + 1);
    }
    context = 1;
  }

  void shift_if_full(Slot& slot) {
    if (slot.next < context_size_ || slot.holds_images || slot.to_check_again > 0) return;
    const std::int32_t kept = slot.next / 2;
    change(Change::kShifted, number_of(slot));
    slot.cache.clear();
    slot.next = 0;
    slot.append(kept);
  }

  void answer(Slot& slot) {
    Truth& truth = truth_of(slot);
    const bool is_repeat = std::exchange(slot.to_check_again, 0) > 0;
    const int accepted =
        is_repeat ? static_cast<int>(slot.drafts) : between(0, static_cast<int>(slot.drafts));
    for (int token = 0; token <= accepted; ++token) sample(number_of(slot), slot.next + 1 + token);
    truth.generated += is_repeat ? 1 : accepted + 1;
    truth.drafts.offered += is_repeat ? 0 : slot.drafts;
    truth.drafts.accepted += is_repeat ? 0 : accepted;
    if (is_recurrent_ && std::cmp_less(accepted, slot.drafts)) {
      slot.to_check_again = accepted + 1;
    } else {
      slot.append(accepted + 1);
    }
  }

  void step() {
    Parts parts;
    std::int32_t room = batch_size_;
    for (Slot& slot : slots_) {
      if (slot.stage == Slot::Stage::kPrompt && slot.todo.front() < 0) add_image(slot);
    }
    for (Slot& slot : slots_) {
      if (slot.stage != Slot::Stage::kAnswer) continue;
      shift_if_full(slot);
      draft(slot);
      const auto tokens = static_cast<std::int32_t>(1 + slot.drafts);
      const Input input = slot.to_check_again > 0 ? Input::kGivenAfterRead : Input::kSampled;
      parts.push_back(part(number_of(slot), slot.next, tokens, input, tokens));
      room -= tokens;
    }
    for (Slot& slot : slots_) {
      if (slot.stage != Slot::Stage::kPrompt || room <= 0) continue;
      const std::int32_t tokens = std::min(room, slot.todo.front());
      const bool is_last = slot.todo.size() == 1 && tokens == slot.todo.front();
      parts.push_back(part(number_of(slot), slot.next, tokens,
                           one_in(2) ? Input::kGiven : Input::kGivenAfterRead, is_last ? 1 : 0));
      room -= tokens;
    }
    if (parts.empty()) return;
    // No room was found in the cache.
    if (one_in(20)) batch(parts, {}, 5, true);
    for (const trace::SequenceTokens& each : parts) truth_of(slots_[each.sequence]);
    evaluate(parts);
    for (const trace::SequenceTokens& each : parts) finish_step(slots_[each.sequence], each);
  }

  void finish_step(Slot& slot, const trace::SequenceTokens& evaluated) {
    Truth& truth = truth_of(slot);
    if (slot.stage == Slot::Stage::kAnswer) {
      answer(slot);
    } else {
      const auto tokens = static_cast<std::int32_t>(evaluated.tokens);
      truth.prompt += tokens;
      slot.append(tokens);
      slot.todo.front() -= tokens;
      if (slot.todo.front() == 0) slot.todo.erase(slot.todo.begin());
      if (slot.todo.empty()) {
        sample(number_of(slot), slot.next);
        truth.generated = 1;
        truth.first_token_us = now_us - truth.begin_us;
        slot.stage = Slot::Stage::kAnswer;
      }
    }
    const bool is_cancelled = truths.front().generated > 0 && one_in(25);
    if (slot.to_check_again > 0 || (truth.generated < slot.wanted && !is_cancelled)) return;
    slot.was_cut_short = slot.stage == Slot::Stage::kPrompt;
    slot.stage = Slot::Stage::kIdle;
  }

  std::mt19937 random_;
  std::vector<Slot> slots_ = std::vector<Slot>(between(1, 4));
  std::int32_t batch_size_ = between(4, 64);
  std::int32_t context_size_ = between(40, 200);
  bool speculates_ = one_in(2);
  bool has_drafter_ = speculates_ && one_in(2);
  bool is_recurrent_ = one_in(3);
};

void expect_truth(const RequestRow& row, const Truth& truth) {
  EXPECT_EQ(row.sequence, truth.slot);
  EXPECT_NEAR(row.begin_ms, static_cast<double>(truth.begin_us) / 1000, 1e-6);
  EXPECT_EQ(row.reused_tokens, truth.reused);
  EXPECT_EQ(row.prompt_tokens, truth.prompt);
  EXPECT_EQ(row.generated_tokens, truth.generated);
  EXPECT_EQ(row.drafts.offered, truth.drafts.offered);
  EXPECT_EQ(row.drafts.accepted, truth.drafts.accepted);
  EXPECT_NEAR(row.encode_ms, static_cast<double>(truth.encode_us) / 1000, 1e-6);
  EXPECT_NEAR(row.first_token_ms.value_or(0),
              static_cast<double>(truth.first_token_us.value_or(0)) / 1000, 1e-6);
}

TEST(AnyServer, HasTheSameReportOnARequestFromItsIndex) {
  for (unsigned seed = 0; seed < 50 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Server server(seed);
    const RequestRow last = server.summarize().requests.back();
    const Filter filter{.time_ns = Range{last.time().begin - 1, last.time().end},
                        .request = last.id};
    EXPECT_EQ(testing::summarize_both_ways(server.file.path(), filter).requests.size(), 1U);
  }
}

TEST(AnyServer, HasItsRequestsToldApartAndCounted) {
  int with_drafter = 0;
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Server server(seed);
    with_drafter += server.has_drafter() ? 1 : 0;
    const Summary summary = server.summarize();
    ASSERT_EQ(summary.requests.size(), server.truths.size());
    Truth all;
    std::size_t answers = 0;
    double requests_ms = 0;
    for (std::size_t place = 0; place < server.truths.size(); ++place) {
      SCOPED_TRACE("request " + std::to_string(place));
      const Truth& truth = server.truths[place];
      const RequestRow& row = summary.requests[place];
      expect_truth(row, truth);
      all.prompt += truth.prompt;
      all.generated += truth.generated;
      answers += truth.generated > 0 ? 1 : 0;
      requests_ms += row.prefill_ms + row.decode_ms;
    }
    const auto total = [&](const char* name) {
      return summary.totals.phase(name) != nullptr ? *summary.totals.phase(name) : PhaseTotal();
    };
    EXPECT_EQ(total(kPrefill).tokens, all.prompt);
    EXPECT_EQ(total(kSampling).tokens, all.generated);
    EXPECT_EQ(total(kDecode).tokens, all.generated - answers);
    EXPECT_EQ(total(kEvaluate).count, 0);
    EXPECT_NEAR(total(kPrefill).total_ms + total(kDecode).total_ms, requests_ms, 1e-6);
    EXPECT_EQ(summary.totals.first_token.value_or(Percentiles()).count, answers);
    EXPECT_EQ(summary.tokens.size(), all.generated);
    EXPECT_FALSE(summary.has_several_segments());
  }
  EXPECT_GT(with_drafter, 100);
}

}  // namespace
}  // namespace lmprof::analysis
