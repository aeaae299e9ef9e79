# liblmprof.a: the markers and a recorder in one archive, with no dependency but the C++ runtime.
include(../probe/portable_sources.cmake)
set(borrowed
  record/common/probe_clock.cpp record/decode/barriers.cpp record/decode/device_kernels.cpp
  record/decode/graph_catalog.cpp
  record/decode/lane_decoder.cpp record/decode/ring_decoder.cpp record/output/command_mask.cpp
  record/output/machine.cpp record/output/output_file.cpp record/output/trace_start.cpp
  record/session/session_memory.cpp record/sources/drain.cpp
  trace/chunk.cpp trace/chunk_encoder.cpp trace/definitions.cpp trace/differences.cpp
  trace/writer.cpp trace/written_definitions.cpp)
if(NOT APPLE)
  list(APPEND borrowed probe/runtime/locator.cpp)
endif()
list(TRANSFORM borrowed PREPEND ${PROJECT_SOURCE_DIR}/src/)
# They say which words of the command line a trace may keep.
file(GLOB_RECURSE engines CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/engines/*.cpp)
list(APPEND borrowed ${engines})

# The header alone, for programs that only `lmprof record` records.
add_library(lmprof_markers INTERFACE)
target_include_directories(lmprof_markers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

add_library(lmprof_embedded STATIC
  api.cpp ggml.cpp private_session.cpp recorder.cpp ${LMPROF_PORTABLE_PROBE_SOURCES} ${borrowed})
lmprof_unity_build(lmprof_embedded EXCEPT ggml.cpp ${LMPROF_PORTABLE_PROBE_SOURCES})
lmprof_one_unit(lmprof_embedded)
target_include_directories(lmprof_embedded PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(lmprof_embedded PRIVATE LMPROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(lmprof_embedded PUBLIC lmprof_markers)
set_target_properties(lmprof_embedded PROPERTIES
  OUTPUT_NAME lmprof EXPORT_NAME lmprof ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_target_properties(lmprof_markers PROPERTIES EXPORT_NAME markers)
add_library(lmprof::lmprof ALIAS lmprof_embedded)
add_library(lmprof::markers ALIAS lmprof_markers)
add_dependencies(programs lmprof_embedded)

# The C++ runtime is named, since a project in C has no C++ linker. The symbol keeps the code that
# joins `lmprof record` in a program that never calls lmprof_start.
if(APPLE)
  set(link_flags -lc++)
elseif(ANDROID)
  set(link_flags -Wl,-u,lmprof_start -lc++_static -lc++abi -lm)
else()
  set(link_flags -Wl,-u,lmprof_start -lstdc++ -lm -pthread)
endif()
if(ANDROID)
  # The NDK's CMake links the runtime that the app chose.
  target_link_libraries(lmprof_embedded INTERFACE -Wl,-u,lmprof_start)
else()
  target_link_libraries(lmprof_embedded INTERFACE ${link_flags})
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(lmprofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
list(JOIN link_flags " " link_flags)
configure_file(lmprof.pc.in lmprof.pc @ONLY)
install(TARGETS lmprof_embedded lmprof_markers EXPORT lmprof ARCHIVE DESTINATION lib)
install(EXPORT lmprof FILE lmprofConfig.cmake NAMESPACE lmprof:: DESTINATION lib/cmake/lmprof)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lmprofConfigVersion.cmake DESTINATION lib/cmake/lmprof)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lmprof.pc DESTINATION lib/pkgconfig)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/lmprof DESTINATION include)
