// Sees the CPU plugin prepare its nodes. With dynamic shapes, it works out each node's output
// shapes and chooses its kernel before the node runs, and opens no ITT range for that.
#pragma once

#include "probe/engines/openvino/graph.h"

namespace lmprof::probe::openvino {

// The two stages of a node's preparation. A node with nothing to compute has only the first.
enum class Stage : bool { kShapes, kKernel };

// From now on `see` is called, on the thread that does the work, as each stage begins. Nothing
// happens in a release whose classes are not known. It must be the same function each time.
void watch_preparations(void (*see)(const void* object, Stage stage));

// The node that one of the plugin's objects stands for, or null.
const Node* node_of(const void* object, const Graph& graph);

}  // namespace lmprof::probe::openvino
