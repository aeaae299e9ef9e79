// Makes phases of llama.cpp's image and audio encoders, from the calls to libmtmd.
#include "probe/engines/ggml/loading.h"
#include "probe/engines/ggml/splits.h"
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/evaluation.h"
#include "probe/runtime/steps.h"

namespace lmprof::probe::llama {
namespace {

struct Projector;

void on_load_projector(Call& call, const char* /*path*/, const Model*, ByValue /*params*/) {
  ggml::run_as_load_phase<Projector>(call);
}

// Each hooked function gives 0 on success, and returns only once the embeddings have been fetched
// from the device.
void on_encode_media(Call& call) {
  const void* frame = __builtin_frame_address(0);
  if (level() == Level::kOff || current_call(frame) != nullptr) return;
  end_last_evaluation();
  const abi::PhaseDetail detail = kernel_detail();
  const Id phase = begin_phase({.time = now(),
                                .name = phase_names::evaluate.id(),
                                .detail = detail,
                                .purpose = abi::Purpose::kEncoder});
  enter_call({frame, phase, detail});
  const bool failed = call.run<std::int32_t>() != 0;
  ggml::end_queued_work();
  leave_call();
  end_phase({.time = now(), .phase = phase, .calls = 1, .failed = failed});
}

constexpr std::array kMediaTable = {
    hook<on_load_projector>("mtmd_init_from_file"),
    hook<on_encode_media>("mtmd_encode"),
    hook<on_encode_media>("mtmd_encode_chunk"),
    hook<on_encode_media>("mtmd_batch_encode"),
};

}  // namespace

constinit const HookTable kMediaHooks = kMediaTable;

}  // namespace lmprof::probe::llama
