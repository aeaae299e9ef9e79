// Matches ggml's nodes with the kernels that `lmprof validate` has asked for.
#include "probe/validation/ggml_graphs.h"

#include <dlfcn.h>

#include <utility>

#include "probe/engines/ggml/node_names.h"
#include "probe/hooks/renamed_ggml.h"

namespace lmprof::probe::validation {
namespace {

// This library has its own list of ggml's prefixes, which the probe's hooking doesn't fill.
void learn_prefix_of(const void* function) {
  static const void* known = nullptr;
  Dl_info found{};
  if (std::exchange(known, function) != function && dladdr(function, &found) != 0 &&
      found.dli_sname != nullptr) {
    admit_renamed_ggml(found.dli_sname, function);
  }
}

}  // namespace

bool select_cpu_split(ggml::Library& library, const Call& split, ggml::Backend* backend) {
  const void* compute = real_function(split.function());
  learn_prefix_of(compute);
  library.select(compute);
  return library.backend_name(backend) == std::string_view("CPU");
}

bool is_node_of(ggml::Library& library, const ggml::Tensor& node, std::string_view op,
                std::string_view name) {
  if (!library.does_work(node) || library.op_name(node) != op) return false;
  ggml::NameBuffer buffer;
  const std::string_view node_name = ggml::name_without_layer(node, buffer);
  return (node_name.empty() ? op : node_name) == name;
}

bool is_pair_of(ggml::Library& library, const ggml::Tensor& first, const ggml::Tensor& second,
                const WantedKernel& kernel) {
  const std::string_view ops = kernel.op;
  const std::size_t plus = ops.find('+');
  return plus != std::string_view::npos && library.op_name(first) == ops.substr(0, plus) &&
         is_node_of(library, second, ops.substr(plus + 1), kernel.name);
}

}  // namespace lmprof::probe::validation
