// Makes phases of the passes of whisper.cpp's encoder and decoder. Those are internal functions
// that can't be hooked. But each pass reads ggml's clock, sets its named inputs, runs its graphs
// and reads the clock again, and all of those calls can be.
#include <algorithm>
#include <cstring>
#include <utility>

#include "probe/engines/ggml/loading.h"
#include "probe/engines/whisper/engine.h"
#include "probe/engines/whisper/models.h"
#include "probe/runtime/per_thread.h"

namespace lmprof::probe::whisper {
namespace {

constexpr std::uint32_t kMaxBeams = 16;

enum class Pass : std::uint8_t { kNone, kEncoder, kDecoder };

struct Inputs {
  Pass pass;
  std::uint32_t tokens;
  std::int32_t first_position;
  bool positions_differ;
};

struct ThreadState {
  Model* model;  // of the call that the thread is inside
  Ticks clock_read;
  Inputs inputs;
  std::optional<ggml::GraphPhase> open;
  std::int32_t first_sequence;
};

constinit StaticName encode_name{"encode"};
std::atomic<std::uint32_t> prompts = 0;
constinit PerThread<ThreadState> this_thread;

void end_pass(Ticks time, bool failed) {
  this_thread->inputs = {};
  if (const auto open = std::exchange(this_thread->open, std::nullopt)) {
    end_phase(
        {.time = time, .phase = open->id, .tokens = open->tokens, .calls = 1, .failed = failed});
  }
}

void after_graph(const abi::PhaseEndRecord& end) {
  if (end.failed != 0) end_pass(end.time, true);
}

// Tokens whose positions count up belong to one sequence. Tokens that all have the same position
// belong to the beams of a search, one each.
ggml::GraphPhase begin_decoder_pass(const Inputs& inputs, ggml::GraphContext* context) {
  if (inputs.first_position == 0)
    this_thread->first_sequence = static_cast<std::int32_t>(prompts++ * kMaxBeams % INT32_MAX);
  const bool is_one_run =
      inputs.first_position == 0 || inputs.positions_differ || inputs.tokens > kMaxBeams;
  std::array<abi::SequenceTokens, kMaxBeams> parts;
  const std::uint32_t count = is_one_run ? 1 : inputs.tokens;
  for (std::uint32_t beam = 0; beam < count; ++beam) {
    parts[beam] = {.sequence = this_thread->first_sequence + static_cast<std::int32_t>(beam),
                   .depth = inputs.first_position,
                   .tokens = inputs.tokens / count,
                   .outputs = abi::kNotKnown};
  }
  return ggml::begin_graph_phase(phase_names::evaluate, context, this_thread->clock_read,
                                 {parts.data(), count});
}

void on_read_clock(Call&) {
  if (this_thread->model != nullptr) {
    this_thread->clock_read = now();
    end_pass(this_thread->clock_read, false);
  }
}

void note_input(const ggml::Tensor& tensor, std::span<const std::byte> data, std::size_t offset) {
  Inputs& inputs = this_thread->inputs;
  if (tensor.name() == "mel") inputs.pass = Pass::kEncoder;
  if (tensor.name() != "position") return;
  inputs.pass = Pass::kDecoder;
  inputs.tokens = static_cast<std::uint32_t>(tensor.dims[0]);
  std::int32_t position = 0;
  for (std::size_t place = 0; place + sizeof(position) <= data.size(); place += sizeof(position)) {
    std::memcpy(&position, &data[place], sizeof(position));
    if (offset + place == 0) inputs.first_position = position;
    if (position != inputs.first_position) inputs.positions_differ = true;
  }
}

void on_set_input(Call&, ggml::Tensor* tensor, const std::byte* data, std::size_t offset,
                  std::size_t bytes) {
  if (this_thread->model != nullptr && this_thread->model->release_is_known)
    note_input(*tensor, {data, bytes}, offset);
}

// The hook on each call that may run passes.
void on_run(Call& call, EngineContext* engine) {
  Model* outer = std::exchange(this_thread->model, find_model(engine));
  call.run();
  // A pass that succeeds has ended by now.
  end_pass(now(), true);
  this_thread->model = outer;
}

void on_transcribe(Call& call, EngineContext* engine, State*, ByValue /*params*/) {
  on_run(call, engine);
}

constexpr std::array kPassTable = {
    hook<on_transcribe>("whisper_full_with_state"),
    hook<on_run>("whisper_encode"),
    hook<on_run>("whisper_encode_with_state"),
    hook<on_run>("whisper_decode_with_state"),
    hook<on_read_clock>("ggml_time_us", Level::kPhase, "libwhisper"),
    hook<on_set_input>("ggml_backend_tensor_set", Level::kPhase, "libwhisper"),
};

}  // namespace

constinit const HookTable kPassHooks = kPassTable;

std::optional<ggml::GraphPhase> read_graph(const void*, ggml::Graph*) {
  if (this_thread->model == nullptr) return std::nullopt;
  ggml::GraphContext* context = &this_thread->model->context;
  const Inputs& inputs = this_thread->inputs;
  if (inputs.pass == Pass::kNone) return ggml::begin_graph_phase(ggml::graph_name, context, now());
  // The encoder is three graphs.
  if (!this_thread->open) {
    ggml::GraphPhase phase =
        inputs.pass == Pass::kEncoder
            ? ggml::begin_graph_phase(encode_name, context, this_thread->clock_read)
            : begin_decoder_pass(inputs, context);
    phase.end = after_graph;
    this_thread->open = phase;
  }
  return this_thread->open;
}

}  // namespace lmprof::probe::whisper
