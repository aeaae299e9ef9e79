# Two ways to parse the same headers less often: unity builds and precompiled headers. Both can hide
# a missing #include, so scripts/lint also compiles each file by itself. The per-file preset turns
# both off.

# lmprof_unity_build(TARGET [EXCEPT SOURCE...])
#
# Compiles the target's sources of each folder as one translation unit, so that their headers are
# parsed and their templates instantiated once. Private names must therefore differ within a folder.
# The sources after EXCEPT are compiled by themselves.
function(lmprof_unity_build target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" EXCEPT)
  if(DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  set_source_files_properties(${given_EXCEPT} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  lmprof_bind_calls_locally(${target})
  # CMake includes the sources by absolute paths. In __FILE__, those would keep ccache from sharing
  # results between checkouts.
  target_compile_options(${target} PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
  # Deferred, to include the sources that are added later.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL lmprof_group_by_folder ${target})")
endfunction()

# With -fPIC, GCC assumes that another library may replace any function. Hiding the symbols
# lets it discard more of them, which shortens the build.
function(lmprof_bind_calls_locally target)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Makes one translation unit of a whole unity build whose folders are small and share their headers.
# Private names must then differ across those folders too.
function(lmprof_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
endfunction()

function(lmprof_group_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_source_file_property(is_generated ${source} GENERATED)
    if(NOT is_generated)
      cmake_path(ABSOLUTE_PATH source NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      # Each engine's description is small, and has a namespace of its own.
      string(REGEX REPLACE "^src/engines/.*" src/engines folder ${folder})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# lmprof_share_precompiled_headers(TARGET...)
#
# Gives the targets one precompiled header, of what nearly all code that uses the analysis includes.
function(lmprof_share_precompiled_headers)
  if(NOT TARGET lmprof_precompiled)
    set(empty ${PROJECT_BINARY_DIR}/precompiled.cpp)
    file(CONFIGURE OUTPUT ${empty} CONTENT "")
    add_library(lmprof_precompiled OBJECT EXCLUDE_FROM_ALL ${empty})
    target_include_directories(lmprof_precompiled PRIVATE ${PROJECT_SOURCE_DIR}/src)
    # In angle brackets, the project's header gets no absolute path, which ccache could not share.
    target_precompile_headers(lmprof_precompiled PRIVATE
      <algorithm> <chrono> <cmath> <filesystem> <fstream> <functional> <set> <sstream> <thread>
      <fmt/format.h> <nlohmann/json.hpp> <analysis/analyzer.h>)
    lmprof_match_precompiled_flags(lmprof_precompiled)
  endif()
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM lmprof_precompiled)
    lmprof_match_precompiled_flags(${target})
  endforeach()
endfunction()

# A compiler refuses a precompiled header that was made with other flags or macros.
function(lmprof_match_precompiled_flags target)
  target_compile_options(${target} PRIVATE -fPIC -pthread)
  lmprof_bind_calls_locally(${target})
  target_link_libraries(${target} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
endfunction()

# lmprof_optimize_lightly(TARGET...)
#
# For code that runs once for each command or recording, and never for each event.
function(lmprof_optimize_lightly)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

# lmprof_optimize_under_sanitizers(TARGET...)
#
# Sanitized builds are unoptimised, which compiles fastest. These targets hold the code that the
# tests' simulations call so often that they would then take minutes.
function(lmprof_optimize_under_sanitizers)
  if(LMPROF_SANITIZE AND NOT CMAKE_CXX_FLAGS_DEBUG MATCHES -O)
    foreach(target ${ARGN})
      target_compile_options(${target} PRIVATE -Og)
      set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
    endforeach()
  endif()
endfunction()
