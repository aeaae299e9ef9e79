#include "probe/markers/api.h"

#include <cstring>

// Only for its types: this is the other side of the header's table.
#define LMPROF_DISABLE
#include "lmprof/lmprof.h"
#include "probe/engines/ggml/attachment.h"
#include "probe/markers/marker.h"
#include "probe/runtime/origin.h"

namespace lmprof::probe::markers {
namespace {

static_assert(sizeof(Marker) == sizeof(lmprof_marker));

void hand_over(Marker& marker, NameId name, lmprof_marker* handle) {
  mirror_marker(marker, name);
  std::memcpy(handle, &marker, sizeof(marker));
}

void on_range_begin(lmprof_marker* handle, const char* name) {
  Marker marker;
  const Label label = label_for(name);
  begin_range(marker, label);
  hand_over(marker, label.name, handle);
}

void on_phase_begin(lmprof_marker* handle, const char* name) {
  Marker marker;
  const Label label = label_for(name);
  begin_phase(marker, label);
  hand_over(marker, label.name, handle);
}

void on_kernel_begin(lmprof_marker* handle, const char* name, const char* op, int layer) {
  Marker marker;
  Op described{
      .name = label_for(name).name, .op = label_for(op).name, .layer = layer < 0 ? -1 : layer};
  if (described.op == 0) described.op = described.name;
  // An engine's kernels may run on the threads of a pool.
  const Id own_phase = current_origin().phase;
  begin_op(marker, described, own_phase != 0 ? own_phase : latest_phase());
  hand_over(marker, described.name, handle);
}

void on_end(lmprof_marker* handle, std::uint32_t tokens, int failed) {
  Marker marker;
  std::memcpy(&marker, handle, sizeof(marker));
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

const lmprof_api* api() { return &kApi; }

}  // namespace lmprof::probe::markers
