// Describes the nodes of a graph, and writes their runs as ops.
#pragma once

#include <string_view>

#include "probe/engines/litert/graph_cache.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::litert {

// Such as "FULLY_CONNECTED", or the name of a custom op or a delegate.
std::string_view op_of(const Registration& registration);
// Such as "f32". Empty if it is unknown.
std::string_view type_of(const Tensor& tensor);

// Sets the op's module, layer and operands to the node's.
void describe_node(const Context& graph, const Node& node, KnownOp& op);

struct OpRun {
  Id phase;
  Ticks begin;
  Ticks end;
  Ticks inner;  // spent in the nodes of the subgraphs that it ran
};

void write_op(const KnownOp& op, const KnownNode& in, const OpRun& run);

}  // namespace lmprof::probe::litert
