// Records the tokenize and detokenize phases of ExecuTorch's tokenizers. Only counts leave the
// process.
#include "probe/engines/executorch/batches.h"
#include "probe/engines/executorch/engine.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::executorch {
namespace {

// tokenizers::Result<std::vector<uint64_t>>
struct Encoded {
  std::uintptr_t begin;
  std::uintptr_t end;
  std::uintptr_t capacity;
  std::uint8_t has_tokens;

  bool is_vector() const {
    return has_tokens == 1 && begin <= end && end <= capacity && (end - begin) % 8 == 0 &&
           capacity - begin < std::uintptr_t{1} << 34;
  }
};

// False if the call is left to go on by itself. A method that several classes inherit is hooked
// once for each of them, and those calls nest.
bool run_as_text_phase(Call& call, StaticName& name, Id context, abi::PhaseEndRecord& end) {
  if (level() == Level::kOff || current_call(__builtin_frame_address(0)) != nullptr) return false;
  const Ticks begin = now();
  enter_call({__builtin_frame_address(0), 0, abi::PhaseDetail::kHostOnly});
  call.run();
  leave_call();
  end = {.time = now(), .calls = 1};
  end.phase = begin_phase({.time = begin, .context = context, .name = name.id()});
  return true;
}

void on_encode(Call& call, ResultAddress result) {
  abi::PhaseEndRecord end{};
  if (!run_as_text_phase(call, phase_names::tokenize, 0, end)) return;
  const auto& encoded = *static_cast<const Encoded*>(result.bytes);
  end.failed = encoded.has_tokens == 0 ? 1 : 0;
  end.tokens_unknown = encoded.has_tokens != 0 && !encoded.is_vector() ? 1 : 0;
  if (encoded.is_vector())
    end.tokens = static_cast<std::uint32_t>((encoded.end - encoded.begin) / 8);
  end_phase(end);
}

void on_decode(Call& call) {
  abi::PhaseEndRecord end{};
  if (!run_as_text_phase(call, phase_names::detokenize, last_sampled_context(), end)) return;
  end.tokens = 1;
  end_phase(end);
}

#define LMPROF_ENCODE_OF(tokenizer)            \
  hook<on_encode>("_ZNK10tokenizers" tokenizer \
                  "6encodeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEaa")
#define LMPROF_DECODE_OF(tokenizer) \
  hook<on_decode>("_ZNK10tokenizers" tokenizer "6decodeB5cxx11Emmb")

constexpr const char* kHuggingFace = "_ZTVN10tokenizers11HFTokenizerE";
constexpr const char* kTiktoken = "_ZTVN10tokenizers8TiktokenE";
constexpr const char* kTekken = "_ZTVN10tokenizers6TekkenE";
constexpr const char* kSentencePiece = "_ZTVN10tokenizers11SPTokenizerE";
constexpr const char* kLlama2c = "_ZTVN10tokenizers16Llama2cTokenizerE";

constexpr std::array kTextTable = each_optional(std::array{
    in_virtual_table(kHuggingFace, LMPROF_ENCODE_OF("11HFTokenizer")),
    in_virtual_table(kHuggingFace, LMPROF_DECODE_OF("6detail16BPETokenizerBase")),
    in_virtual_table(kTiktoken, LMPROF_ENCODE_OF("6detail16BPETokenizerBase")),
    in_virtual_table(kTiktoken, LMPROF_DECODE_OF("6detail16BPETokenizerBase")),
    in_virtual_table(kTekken, LMPROF_ENCODE_OF("6detail16BPETokenizerBase")),
    in_virtual_table(kTekken, LMPROF_DECODE_OF("6detail16BPETokenizerBase")),
    in_virtual_table(kSentencePiece, LMPROF_ENCODE_OF("11SPTokenizer")),
    in_virtual_table(kSentencePiece, LMPROF_DECODE_OF("11SPTokenizer")),
    in_virtual_table(kLlama2c, LMPROF_ENCODE_OF("16Llama2cTokenizer")),
    in_virtual_table(kLlama2c, LMPROF_DECODE_OF("16Llama2cTokenizer")),
});

}  // namespace

constinit const HookTable kTextHooks = kTextTable;

}  // namespace lmprof::probe::executorch
