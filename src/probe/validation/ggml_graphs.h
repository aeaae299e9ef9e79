// What the experiments on ggml's CPU back end share: reading a graph, and finding a kernel in it.
#pragma once

#include "probe/engines/ggml/library.h"
#include "probe/validation/experiment.h"

namespace lmprof::probe::validation {

inline constexpr char kUnknownGraphs[] = "this ggml release lays out its graphs in an unknown way";

// Points `library` at the ggml that runs this split. False if it runs on another back end.
bool select_cpu_split(ggml::Library& library, const Call& split, ggml::Backend* backend);

// Whether the node works, and has this op and, but for its layer, this name.
bool is_node_of(ggml::Library& library, const ggml::Tensor& node, std::string_view op,
                std::string_view name);

// Whether the kernel is a fused pair, and these are its nodes.
bool is_pair_of(ggml::Library& library, const ggml::Tensor& first, const ggml::Tensor& second,
                const WantedKernel& kernel);

}  // namespace lmprof::probe::validation
