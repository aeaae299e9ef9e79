# llama.cpp's `llama-simple`, twice: with the engine linked in, and linked to the shared libraries
# that pip has built from the same source. ../engines.sh builds it.
cmake_minimum_required(VERSION 3.25)
project(static_llama C CXX)

set(BUILD_SHARED_LIBS OFF)
add_subdirectory(${LLAMA_SOURCE} llama EXCLUDE_FROM_ALL)
set(program ${LLAMA_SOURCE}/examples/simple/simple.cpp)
add_executable(llama-simple-static ${program})
target_link_libraries(llama-simple-static PRIVATE llama)

add_executable(llama-simple-shared ${program})
target_include_directories(llama-simple-shared PRIVATE
  ${LLAMA_SOURCE}/include ${LLAMA_SOURCE}/ggml/include)
target_link_directories(llama-simple-shared PRIVATE ${SHARED_LIBRARIES})
target_link_libraries(llama-simple-shared PRIVATE -lllama -lggml -lggml-base)

# Optimising all of libllama would take minutes. The files with hooked functions are optimised as
# usual, and so is all of ggml, since that decides what is inlined and how a function begins.
target_compile_options(llama PRIVATE -O0)
target_precompile_headers(llama PRIVATE
  <algorithm> <cmath> <functional> <map> <memory> <set> <sstream> <string> <unordered_map> <vector>)
set(hooked llama.cpp llama-batch.cpp llama-context.cpp llama-sampler.cpp llama-vocab.cpp)
list(TRANSFORM hooked PREPEND ${LLAMA_SOURCE}/src/)
set_source_files_properties(${hooked} TARGET_DIRECTORY llama PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
