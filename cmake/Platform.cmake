# What is built, and for which processor and C library.

# A project that adds this one to its own build wants the markers.
set(default_parts library)
if(PROJECT_IS_TOP_LEVEL)
  set(default_parts all)
endif()
set(LMPROF_PARTS ${default_parts} CACHE STRING
    "all; host, for lmprof alone; device, for the probe and recorder; or library, for liblmprof.a")
set_property(CACHE LMPROF_PARTS PROPERTY STRINGS all host device library)
set(LMPROF_MUSL_SPECS "" CACHE FILEPATH "musl-gcc's specs file, to build the probe for musl with GCC")

# toolchains/zig.cmake names the C library itself.
if(NOT LMPROF_LIBC)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(__GLIBC__ cstdlib LMPROF_COMPILER_HAS_GLIBC)
  check_cxx_symbol_exists(__BIONIC__ cstdlib LMPROF_COMPILER_HAS_BIONIC)
  if(LMPROF_COMPILER_HAS_BIONIC)
    set(LMPROF_LIBC bionic)
  elseif(LMPROF_COMPILER_HAS_GLIBC AND NOT LMPROF_MUSL_SPECS)
    set(LMPROF_LIBC glibc)
  else()
    set(LMPROF_LIBC musl)
  endif()
elseif(LMPROF_LIBC STREQUAL bionic)
  set(LMPROF_WITHOUT_NDK ON)
  set(CMAKE_DL_LIBS "")  # src/bionic has the stub of libdl
endif()
if(LMPROF_ZIG)
  foreach(language C CXX)
    set(CMAKE_${language}_IMPLICIT_LINK_LIBRARIES "")  # zig adds them itself, where they belong
    # zig takes some of the linker's flags only in this form.
    set(CMAKE_${language}_LINKER_WRAPPER_FLAG -Wl,)
    set(CMAKE_${language}_LINKER_WRAPPER_FLAG_SEP ,)
  endforeach()
endif()
# As `--on` names a device.
set(LMPROF_PLATFORM ${CMAKE_SYSTEM_PROCESSOR}-${LMPROF_LIBC})

# Call it first in a folder whose targets load into an engine's process, or stand in for an engine.
macro(lmprof_use_devices_libc)
  if(LMPROF_WITHOUT_NDK)
    link_libraries(lmprof_bionic)
    set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)  # the build's would name the stubs' folder
  endif()
endmacro()

# Links Khronos's headers into the build. They are the same for every platform, but the folder that
# they lie in holds this machine's C library too.
function(lmprof_portable_headers target header)
  get_filename_component(folder ${header} DIRECTORY)
  find_path(LMPROF_${folder}_HEADERS ${header} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(links ${PROJECT_BINARY_DIR}/portable)
  file(MAKE_DIRECTORY ${links})
  foreach(name ${folder} ${ARGN})
    if(EXISTS ${LMPROF_${folder}_HEADERS}/${name} AND NOT EXISTS ${links}/${name})
      file(CREATE_LINK ${LMPROF_${folder}_HEADERS}/${name} ${links}/${name} SYMBOLIC)
    endif()
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE ${links})
endfunction()

# Builds a target against musl with a GCC that was made for glibc. musl-gcc has no C++ headers, so it
# borrows the compiler's own.
function(lmprof_for_musl target)
  if(NOT LMPROF_MUSL_SPECS)
    return()
  endif()
  foreach(folder ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
    if(folder MATCHES "/c\\+\\+/")
      target_compile_options(${target} PRIVATE -isystem${folder}/.)
    endif()
  endforeach()
  target_compile_options(${target} PRIVATE -specs=${LMPROF_MUSL_SPECS})
  # GCC uses a precompiled header only if no code comes before it, so the prelude goes inside.
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake)
  get_target_property(precompiled ${target} PRECOMPILE_HEADERS)
  if(precompiled AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    set_property(TARGET ${target} PROPERTY PRECOMPILE_HEADERS <musl_prelude.h> ${precompiled})
  else()
    target_compile_options(${target} PRIVATE -includemusl_prelude.h)
  endif()
  # The specs leave out the index by which an exception finds its way through a hook.
  target_link_options(${target} PRIVATE -specs=${LMPROF_MUSL_SPECS} LINKER:--eh-frame-hdr)
endfunction()
