# Shortens pip's build of llama-cpp-python. llama.cpp's project() call includes this file.

# llama-cpp-python forces on llama.cpp's library for command-line tools, which it never loads and
# which is slow to compile. A plain variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)

# libllama takes most of the build but little of a token's time: it loads models and builds graphs,
# and ggml computes them. Only its samplers need the optimiser.
function(compile_libllama_quickly)
  target_compile_options(llama PRIVATE -Og)
  target_precompile_headers(llama PRIVATE
    <algorithm> <cmath> <functional> <map> <memory> <set> <sstream> <string> <unordered_map> <vector>)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/llama-sampler.cpp TARGET_DIRECTORY llama
    PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
endfunction()

if(NOT LMPROF_OPTIMIZE_LIBLLAMA)
  cmake_language(DEFER CALL compile_libllama_quickly)
endif()
