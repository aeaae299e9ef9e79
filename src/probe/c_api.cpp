// Implements the function table of the public marker API (lmprof.h) on top of markers/marker.h.
#include "probe/c_api.h"

// lmprof.h is included only for its types, since this file implements its table.
#define LMPROF_DISABLE
#include "lmprof/lmprof.h"
#include "probe/engines/ggml/attachment.h"
#include "probe/markers/marker.h"
#include "probe/runtime/origin.h"

namespace lmprof::probe {
namespace {

using namespace markers;

static_assert(sizeof(Marker) == sizeof(lmprof_marker));

// Uses the caller's handle as a Marker directly. Copying it just after it was written field by
// field would stall the processor.
Marker& marker_in(lmprof_marker* handle) { return *reinterpret_cast<Marker*>(handle); }

[[gnu::flatten]] void on_range_begin(lmprof_marker* handle, const char* name) {
  const Label label = label_for(name);
  begin_range(marker_in(handle), label);
  mirror_marker(marker_in(handle), label.name);
}

void on_phase_begin(lmprof_marker* handle, const char* name) {
  const Label label = label_for(name);
  markers::begin_phase(marker_in(handle), label);
  mirror_marker(marker_in(handle), label.name);
}

[[gnu::flatten]] void on_kernel_begin(lmprof_marker* handle, const char* name, const char* op,
                                      int layer) {
  Op described{
      .name = label_for(name).name, .op = label_for(op).name, .layer = layer < 0 ? -1 : layer};
  if (described.op == 0) described.op = described.name;
  // A kernel may run on a pool's thread that is in no phase. It then belongs to the phase that was
  // entered last.
  const Id own_phase = current_origin().phase;
  begin_op(marker_in(handle), described, own_phase != 0 ? own_phase : latest_phase());
  mirror_marker(marker_in(handle), described.name);
}

[[gnu::flatten]] void on_end(lmprof_marker* handle, std::uint32_t tokens, int failed) {
  Marker& marker = marker_in(handle);
  if (marker.kind > MarkerKind::kOp) marker = {};
  end(marker, tokens, failed != 0);
}

const char* on_attach_ggml(const void* functions) {
  return ggml::attach(*static_cast<const ggml::LinkedFunctions*>(functions));
}

constexpr lmprof_api kApi{sizeof(lmprof_api), on_range_begin, on_phase_begin,
                          on_kernel_begin,    on_end,         count,
                          on_attach_ggml};

}  // namespace

const lmprof_api* c_api() { return &kApi; }

}  // namespace lmprof::probe
