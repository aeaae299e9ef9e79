lmprof_library(samples binary.cpp perf_rings.cpp python_stacks.cpp stack_collector.cpp unwinder.cpp)
target_link_libraries(lmprof_samples PUBLIC lmprof_abi lmprof_sensors lmprof_symbols)

# The library that reads .eh_frame. It is static, since `--on` copies the recorder to devices.
if(LMPROF_ZIG)
  set(reader frame_rules_llvm.cpp)
  target_include_directories(lmprof_samples SYSTEM PRIVATE ${LMPROF_ZIG}/lib/libunwind/src)
else()
  # A build on a device goes without, rather than need a library there.
  if(NOT LMPROF_PARTS STREQUAL device)
    set(need REQUIRED)
  endif()
  find_library(LIBDW_ARCHIVE NAMES libdw.a dw ${need})
  find_library(LIBELF_ARCHIVE NAMES libelf.a elf ${need})
  find_library(ZLIB_ARCHIVE NAMES libz.a z ${need})
  set(reader frame_rules_none.cpp)
  if(LIBDW_ARCHIVE AND LIBELF_ARCHIVE AND ZLIB_ARCHIVE)
    set(reader frame_rules_libdw.cpp)
    target_link_libraries(lmprof_samples PRIVATE ${LIBDW_ARCHIVE} ${LIBELF_ARCHIVE} ${ZLIB_ARCHIVE})
    # From elfutils 0.189 on, libelf needs it too.
    find_library(ZSTD_ARCHIVE NAMES libzstd.a zstd)
    if(ZSTD_ARCHIVE)
      target_link_libraries(lmprof_samples PRIVATE ${ZSTD_ARCHIVE})
    endif()
  endif()
endif()
target_sources(lmprof_samples PRIVATE ${reader})
set_source_files_properties(frame_rules_llvm.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS "_LIBUNWIND_IS_NATIVE_ONLY;NDEBUG")

# Never built: it tells the linter how zig's builds compile that file.
if(LMPROF_LIBUNWIND)
  add_library(lmprof_frame_rules_llvm OBJECT EXCLUDE_FROM_ALL frame_rules_llvm.cpp)
  target_include_directories(lmprof_frame_rules_llvm PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(lmprof_frame_rules_llvm SYSTEM PRIVATE
    ${LMPROF_LIBUNWIND}/src ${LMPROF_LIBUNWIND}/include)
endif()
