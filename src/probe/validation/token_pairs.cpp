// The experiment that measures the probe's overhead, by timing neighbouring tokens with the hooks
// in and out. Each round gives each of four sides (see kSides) a turn of two tokens, in random
// order. The first token only absorbs the cost of the switch, which flushes TLBs and misleads the
// branch predictor. The second is timed.
#include <algorithm>
#include <mutex>
#include <optional>
#include <random>

#include "probe/runtime/bridge.h"
#include "probe/validation/experiment.h"
#include "probe/validation/hook_switch.h"

namespace lmprof::probe::validation {
namespace {

constexpr std::array kSides = {Level::kKernel, Level::kPhase, Level::kOff, Level::kOff};

class Rounds {
 public:
  void decode(Call& call, llama::EngineContext* context, bool has_one_token) {
    if (tokens_ % 2 == 0 && tokens_ > 0) token_ns_[side_] = abi::monotonic_ns() - begin_ns_;
    if (tokens_ == 2 * kSides.size()) write_round();
    if (!has_one_token || std::exchange(context_, context) != context) return stop();
    if (tokens_ == 0) std::shuffle(order_.begin(), order_.end(), random_);
    if (tokens_ % 2 == 0) {
      if (!switch_) switch_.emplace(*connect_to_probe());
      side_ = order_[tokens_ / 2];
      switch_->set(kSides[side_]);
    }
    ++tokens_;
    if (kSides[side_] == Level::kOff) call.redirect(real_function(call.function()));
    const TimedDecode timed = time_decode(call, context);
    begin_ns_ = timed.begin_ns;
    decode_ns_[side_] = timed.ns;
    if (timed.status != 0) stop();
  }

  // Drops the unfinished round, and puts all hooks back.
  void stop() {
    if (switch_) switch_->set(Level::kKernel);
    tokens_ = 0;
  }

  void forget_slots() { switch_.reset(); }

 private:
  void write_round() {
    write_result(abi::experiments::kTokenPairs,
                 {decode_ns_[0], decode_ns_[1], decode_ns_[2], decode_ns_[3], token_ns_[0],
                  token_ns_[1], token_ns_[2], token_ns_[3]});
    tokens_ = 0;
  }

  std::optional<HookSwitch> switch_;
  std::minstd_rand random_{static_cast<std::uint32_t>(abi::monotonic_ns())};
  std::array<std::size_t, kSides.size()> order_ = {0, 1, 2, 3};
  std::array<std::uint64_t, kSides.size()> decode_ns_{};
  std::array<std::uint64_t, kSides.size()> token_ns_{};
  const llama::EngineContext* context_ = nullptr;
  std::size_t tokens_ = 0;  // begun in this round
  std::size_t side_ = 0;
  std::uint64_t begin_ns_ = 0;
};

struct Shared {
  std::mutex lock;
  Rounds rounds;
};

Shared& shared() {
  static auto* const kShared = new Shared;
  return *kShared;
}

void on_decode(Call& call, llama::EngineContext* context, bool is_single) {
  const std::lock_guard guard(shared().lock);
  shared().rounds.decode(call, context, is_single);
}

// Forgets the slots when a context is freed, since the program may next unload libraries or load
// another model.
void on_free(Call&) {
  const std::lock_guard guard(shared().lock);
  shared().rounds.stop();
  shared().rounds.forget_slots();
}

using Evaluations = EvaluationHooks<on_decode>;
constexpr std::array kTokenPairTable = {Evaluations::kDecode, Evaluations::kAddToken,
                                        Evaluations::kProcess, outer_hook<on_free>("llama_free")};

}  // namespace

constinit const HookTable kTokenPairHooks = kTokenPairTable;

}  // namespace lmprof::probe::validation
