# The part of the probe that hooks nothing and needs no ELF. The static library has it too.
set(LMPROF_PORTABLE_PROBE_SOURCES
  runtime/marked_phases.cpp runtime/names.cpp runtime/own_memory.cpp runtime/phases.cpp
  runtime/session.cpp runtime/steps.cpp runtime/thread_ring.cpp
  markers/labels.cpp markers/marker.cpp markers/op_descriptions.cpp markers/phase_rules.cpp
  engines/ggml/attachment.cpp engines/ggml/description.cpp engines/ggml/library.cpp
  engines/ggml/node_ends.cpp engines/ggml/node_names.cpp
  c_api.cpp)
list(TRANSFORM LMPROF_PORTABLE_PROBE_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
