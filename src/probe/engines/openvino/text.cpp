// Records the calls of GenAI's Tokenizer as phases.
#include <cstddef>
#include <cstdint>

#include "probe/engines/openvino/engine.h"
#include "probe/engines/openvino/inference.h"
#include "probe/engines/openvino/runtime.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::openvino {
namespace {

// Of an ov::Tensor.
constexpr std::size_t kTensorWords = 4;

// `count` gives the tokens, or throws. A stateful pipeline streams while its next step runs, and
// that time belongs to the step.
template <class Count>
void run_as_phase(Call& call, StaticName& name, Id context, Count count) {
  if (level() == Level::kOff || engine_phase() != 0 || is_streaming() || !find_runtime()) return;
  const Ticks begin = now();
  call.run();
  const Ticks end = now();
  const KeepErrno keep_errno;
  std::int64_t tokens = -1;
  succeeds([&] { tokens = count(); });
  end_phase({.time = end,
             .phase = begin_phase({.time = begin, .context = context, .name = name.id()}),
             .tokens = tokens >= 0 ? static_cast<std::uint32_t>(tokens) : 0,
             .calls = 1,
             .tokens_unknown = tokens < 0 ? 1U : 0U});
}

// The result is a tensor of tokens and then their mask, which leaves out a batch's padding.
void on_encode(Call& call, ResultAddress result) {
  run_as_phase(call, phase_names::tokenize, 0, [&]() -> std::int64_t {
    const auto* const* words = static_cast<const void* const* const*>(result.bytes);
    // Both must point to objects of one class.
    if (!is_readable(words[0]) || !is_readable(words[kTensorWords]) ||
        *words[0] != *words[kTensorWords])
      return -1;
    const Integers mask(*reinterpret_cast<const Tensor*>(&words[kTensorWords]));
    return mask.count_nonzero(0, mask.size());
  });
}

template <class Count>
void decode(Call& call, Count count) {
  run_as_phase(call, phase_names::detokenize, last_sampled_context(),
               [&] { return static_cast<std::int64_t>(count()); });
}

void on_decode(Call& call, ResultAddress, void* /*tokenizer*/, const Vector<std::int64_t>* tokens) {
  decode(call, [&] { return tokens->items().size(); });
}

void on_decode_lists(Call& call, ResultAddress, void* /*tokenizer*/,
                     const Vector<Vector<std::int64_t>>* lists) {
  decode(call, [&] {
    std::size_t tokens = 0;
    for (const Vector<std::int64_t>& list : lists->items()) tokens += list.items().size();
    return tokens;
  });
}

void on_decode_tensor(Call& call, ResultAddress, void* /*tokenizer*/, const Tensor* tokens) {
  decode(call, [&] { return runtime.elements_in(tokens); });
}

constexpr std::array kTextTable = {
    hook<on_encode>("_ZN2ov5genai9Tokenizer6encodeE*"),
    hook<on_decode>("_ZN2ov5genai9Tokenizer6decodeERKSt6vectorIlSaIlEE*"),
    hook<on_decode_lists>("_ZN2ov5genai9Tokenizer6decodeERKSt6vectorIS2_IlSaIlEE*"),
    hook<on_decode_tensor>("_ZN2ov5genai9Tokenizer6decodeERKNS_6TensorE*"),
};

}  // namespace

constinit const HookTable kTextHooks = kTextTable;

}  // namespace lmprof::probe::openvino
