lmprof_use_devices_libc()
include(portable_sources.cmake)

# An engine's folder needs no mention here.
file(GLOB engine_sources CONFIGURE_DEPENDS engines/*/*.cpp)
list(REMOVE_ITEM engine_sources ${LMPROF_PORTABLE_PROBE_SOURCES})

set(core_sources
  ${LMPROF_PORTABLE_PROBE_SOURCES} runtime/locator.cpp runtime/per_thread.cpp
  runtime/prompt_history.cpp
  runtime/scratch_files.cpp
  markers/atrace.cpp markers/emit_itt.cpp markers/emit_nvtx.cpp markers/held_ranges.cpp
  markers/itt.cpp markers/nvtx.cpp
  python/functions.cpp python/search_path.cpp
  hooks/call.cpp hooks/late_libraries.cpp hooks/loader_counters.cpp hooks/loader_lock.cpp
  hooks/module.cpp hooks/patcher.cpp hooks/renamed_ggml.cpp hooks/stubs.cpp
  hooks/entries/detour.cpp hooks/entries/entries.cpp hooks/entries/keep_registers.cpp
  hooks/entries/program_symbols.cpp
  host/exec.cpp host/locked_memory.cpp host/unwinding.cpp
  allocator/hooks.cpp ${engine_sources}
  gpu/device_work.cpp gpu/cuda/cupti_hooks.cpp
  gpu/opencl/command_hooks.cpp gpu/opencl/driver.cpp gpu/opencl/lookup_hooks.cpp
  gpu/opencl/queue_hooks.cpp gpu/opencl/timed_queue.cpp gpu/opencl/wait_hooks.cpp)

# An engine may bring its own libstdc++, so the probe uses none. Unwind tables stay, because an
# engine's exception may pass through a hook.
set(probe_flags -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables
                -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt)
if(LMPROF_LIBC STREQUAL glibc)
  # It would call names that musl lacks: see host/other_libc.h.
  list(APPEND probe_flags -U_FORTIFY_SOURCE)
endif()

# Hooks are made of small functions from many files.
if(NOT LMPROF_SANITIZE AND NOT LMPROF_ZIG AND LMPROF_LIBC STREQUAL glibc)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT has_lto LANGUAGES CXX)
endif()
if(has_lto)
  set_source_files_properties(hooks/call.cpp hooks/stubs.cpp hooks/entries/keep_registers.cpp
    PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()

# probe_core(NAME): the probe apart from its entry point, so that tests and benchmarks can link it.
function(probe_core name)
  lmprof_library(${name} ${core_sources})
  lmprof_portable_headers(lmprof_${name} CL/cl.h)
  lmprof_for_musl(lmprof_${name})
  target_include_directories(lmprof_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(lmprof_${name} PUBLIC lmprof_abi ${CMAKE_DL_LIBS})
  # In a unity build, GCC takes each source for a header, where private types would be a mistake.
  target_compile_options(lmprof_${name} PRIVATE ${probe_flags}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(has_lto)
    target_compile_options(lmprof_${name} PRIVATE -flto)
    target_link_options(lmprof_${name} INTERFACE -flto=auto)
  endif()
endfunction()

file(GLOB engine_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src engines/*/engine.h)
list(TRANSFORM engine_headers REPLACE ".+" "#include \"\\0\"\n")
list(JOIN engine_headers "" engine_headers)
file(CONFIGURE OUTPUT engine_headers.h CONTENT "${engine_headers}")
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

# probe_library(NAME CORE SOURCE...)
function(probe_library name core)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${name} PRIVATE ${probe_flags})
  target_link_libraries(${name} PRIVATE lmprof_${core})
  lmprof_for_musl(${name})
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
  target_link_options(${name} PRIVATE -pthread LINKER:-z,defs,-z,nodelete,-z,now,--as-needed)
  if(NOT LMPROF_ZIG)  # which refuses this flag, and whose libraries export nothing anyway
    target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  endif()
endfunction()

probe_core(probe_core)
probe_library(lmprof-probe probe_core entry.cpp host/other_libc.cpp)
set(late_core probe_core)
if(LMPROF_LIBC STREQUAL glibc)
  # This model saves a call in every hook. But a library that is loaded late may find no room for
  # such variables, and Bionic and musl then refuse them outright.
  target_compile_options(lmprof_probe_core PRIVATE -ftls-model=initial-exec)
  target_compile_options(lmprof-probe PRIVATE -ftls-model=initial-exec)
  set(late_core late_probe_core)
  probe_core(${late_core})
endif()
probe_library(lmprof-attach ${late_core} attach/entry.cpp attach/interpreter.cpp)
target_link_options(lmprof-attach PRIVATE LINKER:-soname,liblmprof-attach.so)

# A build on a device goes without, rather than need a library there.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND LMPROF_LIBC STREQUAL glibc)
  if(NOT LMPROF_PARTS STREQUAL device)
    set(need REQUIRED)
  endif()
  find_library(CAPSTONE_ARCHIVE NAMES libcapstone.a capstone ${need})
endif()
if(CAPSTONE_ARCHIVE)
  add_library(lmprof-disassembler MODULE hooks/entries/x86_decoder.cpp)
  target_include_directories(lmprof-disassembler PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(lmprof-disassembler PRIVATE ${probe_flags})
  target_link_libraries(lmprof-disassembler PRIVATE ${CAPSTONE_ARCHIVE})
  target_link_options(lmprof-disassembler PRIVATE -s LINKER:-z,defs,--exclude-libs,ALL)
  set_target_properties(lmprof-disassembler PROPERTIES
    LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
  install(TARGETS lmprof-disassembler LIBRARY DESTINATION ${LMPROF_INSTALL_DIR})
  add_dependencies(programs lmprof-disassembler)
endif()

file(GLOB_RECURSE python_hooks CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py)
foreach(file ${python_hooks})
  configure_file(${file} ${LMPROF_PRIVATE_OUTPUT}/${file} COPYONLY)
  get_filename_component(folder ${file} DIRECTORY)
  install(FILES ${file} DESTINATION ${LMPROF_INSTALL_DIR}/${folder})
endforeach()

# collector(NAME ENTRY_POINT SOURCE... [BORROWED SOURCE...])
#
# A library beside the probe that writes to the probe's rings. It can't link lmprof_probe_core, which
# would give it a second runtime: runtime/bridge.cpp forwards to the preloaded one instead. So what
# it needs of the core is BORROWED, which compiles it again. Those paths start at src/probe, and
# their code may use no more of the runtime than the bridge has.
function(collector name entry_point)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" BORROWED)
  set(from_probe runtime/bridge.cpp ${given_BORROWED})
  list(TRANSFORM from_probe PREPEND ${PROJECT_SOURCE_DIR}/src/probe/)
  add_library(${name} MODULE ${given_UNPARSED_ARGUMENTS} ${from_probe})
  target_link_libraries(${name} PRIVATE lmprof_abi ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -fvisibility=hidden -fvisibility-inlines-hidden)
  # Its own libstdc++, and all of it private: an engine may bring an older one.
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: ${entry_point}; local: *; };\n")
  target_link_options(${name} PRIVATE -pthread -static-libstdc++
                      LINKER:-z,defs,-z,nodelete,--gc-sections,--version-script,${exports})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
  install(TARGETS ${name} LIBRARY DESTINATION ${LMPROF_INSTALL_DIR})
  add_dependencies(programs ${name})
endfunction()
