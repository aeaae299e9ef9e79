lmprof_use_devices_libc()

# The validation library runs the experiments of `lmprof validate`. Its hooks wrap the probe's.
collector(lmprof-validation lmprof_validation_hooks
  experiment.cpp ggml_delays.cpp ggml_duplicates.cpp ggml_graphs.cpp hook_switch.cpp
  opencl_delays.cpp opencl_duplicates.cpp token_pairs.cpp
  BORROWED hooks/call.cpp hooks/module.cpp engines/ggml/library.cpp engines/ggml/library_lookup.cpp
           engines/ggml/node_names.cpp engines/llama/library.cpp hooks/renamed_ggml.cpp)
lmprof_portable_headers(lmprof-validation CL/cl.h)
