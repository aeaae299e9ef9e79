#include "probe/c_api.h"

// Only for its types: this is the other side of the header's table.
#define LMPROF_DISABLE
#include "lmprof/lmprof.h"
#include "probe/engines/ggml/attachment.h"
#include "probe/markers/marker.h"
#include "probe/runtime/origin.h"

namespace lmprof::probe {
namespace {

using namespace markers;

static_assert(sizeof(Marker) == sizeof(lmprof_marker));

// In place, since copying what was just written in small pieces stalls the processor.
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
  // An engine's kernels may run on the threads of a pool.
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
