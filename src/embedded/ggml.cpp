// lmprof_attach_ggml, which hands the probe the functions of the ggml that the program links. It
// has a file to itself, so that only a program that calls it needs ggml.
#include "lmprof/lmprof.h"
#include "probe/engines/ggml/attachment.h"

using namespace lmprof::probe::ggml;

extern "C" {
const char* ggml_backend_name(Backend*);
std::size_t ggml_nbytes(const Tensor*);
std::size_t ggml_tensor_overhead();
const char* ggml_get_name(const Tensor*);
const Tensor* const* ggml_graph_nodes(Graph*);
int ggml_graph_n_nodes(Graph*);
const char* ggml_op_desc(const Tensor*);
const char* ggml_type_name(std::int32_t);
Device* ggml_backend_dev_by_type(int);
Backend* ggml_backend_dev_init(Device*, const char*);
void ggml_backend_free(Backend*);
int ggml_backend_graph_compute_async(Backend*, Graph*);
Registry* ggml_backend_dev_backend_reg(Device*);
void* ggml_backend_reg_get_proc_address(Registry*, const char*);
}

const char* lmprof_attach_ggml(void) {
  const LinkedFunctions functions{
      sizeof(functions),
      {ggml_backend_name, ggml_nbytes, ggml_tensor_overhead, ggml_get_name, ggml_graph_nodes,
       ggml_graph_n_nodes, ggml_op_desc, ggml_type_name},
      ggml_backend_dev_by_type,
      ggml_backend_dev_init,
      ggml_backend_free,
      ggml_backend_graph_compute_async,
      ggml_backend_dev_backend_reg,
      ggml_backend_reg_get_proc_address};
  // If a probe is preloaded, it holds the session, so its copy of `attach` must do the timing.
  const lmprof_api* api = lmprof_current_api();
  return api != nullptr ? api->attach_ggml(&functions) : attach(functions);
}
