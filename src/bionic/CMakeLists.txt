# Builds for Android's C library, Bionic, without the NDK. A folder whose targets are to run on Bionic
# calls link_libraries(lmprof_bionic).
#
# They are compiled with musl's headers and prelude.h, and linked against stubs that have only the
# names in imports.txt. So a call to any other function fails the build.

set(lowest_api 24)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(lmprof_bionic_code INTERFACE)
# Android has no ELF TLS before API 29, and keeps x18 for its shadow call stack. Outlined atomics
# would need the compiler's runtime.
target_compile_options(lmprof_bionic_code INTERFACE
  "SHELL:-imacros bionic/prelude.h" -femulated-tls -fPIC
  $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-ffixed-x18 -mno-outline-atomics>)
target_include_directories(lmprof_bionic_code INTERFACE ${PROJECT_SOURCE_DIR}/src)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS imports.txt)
file(STRINGS imports.txt imports REGEX "^lib")
foreach(line ${imports})
  string(REGEX MATCHALL "[^ ]+" names ${line})
  list(POP_FRONT names library api)
  if(api GREATER lowest_api)
    message(FATAL_ERROR "Bionic lacks these at API ${lowest_api}: ${names}")
  endif()
  foreach(name ${names})
    if(name MATCHES "^(.*)=data$")
      string(APPEND ${library}_stub "void* ${CMAKE_MATCH_1};\n")
    else()
      string(APPEND ${library}_stub "void ${name}(void) {}\n")
    endif()
  endforeach()
endforeach()
foreach(library libc libdl libm)
  file(CONFIGURE OUTPUT ${library}.c CONTENT "${${library}_stub}")
  add_library(bionic_${library} SHARED ${CMAKE_CURRENT_BINARY_DIR}/${library}.c)
  set_target_properties(bionic_${library} PROPERTIES PREFIX "" OUTPUT_NAME ${library})
  target_compile_options(bionic_${library} PRIVATE -w -fno-builtin)
  target_link_options(bionic_${library} PRIVATE -nostdlib)
endforeach()

# The parts of LLVM's C++ library that the collectors and the tests' fixtures use, from zig's copy.
set(zig ${LMPROF_ZIG}/lib)
set(libcxx algorithm chrono condition_variable exception functional hash memory mutex new new_handler
    new_helpers shared_mutex stdexcept string system_error thread future verbose_abort error_category
    condition_variable_destructor mutex_destructor)
set(libcxxabi abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_exception_storage
    cxa_guard cxa_handlers cxa_personality cxa_virtual fallback_malloc private_typeinfo
    stdlib_exception stdlib_stdexcept stdlib_typeinfo)
set(libunwind libunwind.cpp UnwindLevel1.c UnwindLevel1-gcc-ext.c UnwindRegistersRestore.S
    UnwindRegistersSave.S)
list(TRANSFORM libcxx REPLACE ".+" "${zig}/libcxx/src/\\0.cpp")
list(TRANSFORM libcxxabi REPLACE ".+" "${zig}/libcxxabi/src/\\0.cpp")
list(TRANSFORM libunwind PREPEND ${zig}/libunwind/src/)
set(assembly ${libunwind})
list(FILTER assembly INCLUDE REGEX "S$")
set_source_files_properties(${assembly} PROPERTIES LANGUAGE C COMPILE_OPTIONS -xassembler-with-cpp)
add_library(lmprof_bionic_cxx STATIC ${libcxx} ${libcxxabi} ${libunwind})
target_link_libraries(lmprof_bionic_cxx PRIVATE lmprof_bionic_code)
target_include_directories(lmprof_bionic_cxx PRIVATE ${zig}/libcxx/src)
target_compile_definitions(lmprof_bionic_cxx PRIVATE
  _LIBCPP_BUILDING_LIBRARY _LIBCXXABI_BUILDING_LIBRARY LIBCXX_BUILDING_LIBCXXABI
  LIBCXXABI_NON_DEMANGLING_TERMINATE HAS_THREAD_LOCAL _LIBUNWIND_IS_NATIVE_ONLY
  _LIBUNWIND_HIDE_SYMBOLS NDEBUG)
target_compile_options(lmprof_bionic_cxx PRIVATE
  -w -O1 -fvisibility=hidden -funwind-tables $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-global-new-delete=force-hidden>)

add_library(lmprof_bionic_glue STATIC emulated_tls.cpp library_glue.cpp)
add_library(lmprof_bionic_start STATIC program_start.cpp)
foreach(target lmprof_bionic_glue lmprof_bionic_start)
  target_link_libraries(${target} PRIVATE lmprof_bionic_code)
  target_compile_options(${target} PRIVATE -fvisibility=hidden -fno-exceptions)
endforeach()

add_library(lmprof_bionic INTERFACE)
target_link_libraries(lmprof_bionic INTERFACE
  lmprof_bionic_code lmprof_bionic_cxx lmprof_bionic_glue bionic_libc bionic_libdl bionic_libm
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:lmprof_bionic_start>)
target_link_options(lmprof_bionic INTERFACE
  -nostdlib -Wno-unused-command-line-argument LINKER:-z,defs,--gc-sections,--error-limit=0)

# The recorder is linked statically with musl. These parts of it are compiled again, and take the
# place of zig's.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(musl ${zig}/libc/musl)
  set(sources fcntl/open process/_Fork select/poll stat/chmod stat/fchmod stat/fstatat stat/mkdir
      stdio/__fopen_rb_ca stdio/fopen stdio/remove stdio/rename time/__map_file unistd/access
      unistd/dup2 unistd/dup3 unistd/link unistd/pipe unistd/readlink unistd/rmdir unistd/symlink
      unistd/unlink)
  list(TRANSFORM sources REPLACE ".+" "${musl}/src/\\0.c")
  add_library(lmprof_musl_for_android OBJECT ${sources})
  target_include_directories(lmprof_musl_for_android PRIVATE
    ${musl}/arch/x86_64 ${musl}/arch/generic ${musl}/src/include ${musl}/src/internal ${musl}/include .)
  target_compile_options(lmprof_musl_for_android PRIVATE
    -w -O2 -std=c99 -ffreestanding -D_XOPEN_SOURCE=700 "SHELL:-include no_legacy_calls.h")
endif()
install(FILES ${zig}/libc/musl/COPYRIGHT DESTINATION ${LMPROF_INSTALL_DIR} RENAME musl-licence.txt)
