// Finds the node that each of XNNPACK's ops came from. XNNPACK gives only an op's kind, and the
// node has the module and the shapes.
#pragma once

#include <span>

#include "probe/engines/litert/graph_cache.h"

namespace lmprof::probe::litert {

// `ops` are those of the delegate's node, in their order. They stay as they are if their
// multiplications are not those of the nodes.
void match_with_nodes(Context& graph, const Node& delegates, FindNode find_node,
                      std::span<KnownOp> ops);

}  // namespace lmprof::probe::litert
