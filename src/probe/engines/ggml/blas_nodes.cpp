// Times the nodes of ggml's BLAS back end, from a hook on cblas_sgemm.
#include "probe/engines/ggml/blas_nodes.h"

#include "probe/engines/ggml/engine.h"

namespace lmprof::probe::ggml {
namespace {

struct BlasRun {
  Library* library;
  Nodes remaining;  // starts with the running node
};

thread_local constinit BlasRun blas_run{};

void start_next_node() {
  Nodes& nodes = blas_run.remaining;
  while (!nodes.empty() && !blas_run.library->does_work(*nodes.front())) nodes = nodes.subspan(1);
  if (!nodes.empty() && this_lane.is_recording()) this_lane.start_node(nodes.front());
}

const void* last_plane(const Tensor& node) {
  return static_cast<const char*>(node.data) +
         static_cast<std::size_t>(node.dims[2] - 1) * node.strides[2] +
         static_cast<std::size_t>(node.dims[3] - 1) * node.strides[3];
}

// A BLAS has 32-bit or 64-bit integers. Either takes one register or stack slot.
using Int = std::intptr_t;

void on_sgemm(Call& call, Int /*order*/, Int /*transpose_a*/, Int /*transpose_b*/, Int /*m*/,
              Int /*n*/, Int /*k*/, const float* /*a*/, Int /*a_stride*/, const float* /*b*/,
              Int /*b_stride*/, const float* c) {
  call.run();
  Nodes& nodes = blas_run.remaining;
  if (!this_lane.is_recording() || nodes.empty() || c != last_plane(*nodes.front())) return;
  nodes = nodes.subspan(1);
  start_next_node();
}

constexpr std::array kBlasNodeTable = {hook<on_sgemm>("cblas_sgemm", Level::kKernel, "ggml")};

}  // namespace

constinit const HookTable kBlasNodeHooks = kBlasNodeTable;

void begin_blas_run(Library& library, const Run& run) {
  this_lane.join(run, 0, 0);
  blas_run = {&library, run.nodes};
  start_next_node();
}

void end_blas_run() { blas_run = {}; }

}  // namespace lmprof::probe::ggml
