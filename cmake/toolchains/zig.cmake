# Cross-compiles for LMPROF_DEVICE (aarch64-glibc, aarch64-bionic or x86_64-bionic) with the Clang,
# LLD and libraries that PyPI's ziglang holds. LMPROF_ZIG is that package's folder.
#
# For glibc, zig links against the names of release 2.28. For Android it has no C library, so the
# recorder is linked statically with musl, and the rest is built as src/bionic describes.

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LMPROF_DEVICE LMPROF_ZIG)
if(NOT EXISTS "${LMPROF_ZIG}/zig")
  message(FATAL_ERROR "Set LMPROF_ZIG to the folder of PyPI's ziglang, or run scripts/build --for.")
endif()
string(REPLACE "-" ";" parts ${LMPROF_DEVICE})
list(GET parts 0 CMAKE_SYSTEM_PROCESSOR)
list(GET parts 1 LMPROF_LIBC)
set(CMAKE_SYSTEM_NAME Linux)

set(processor ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE x86_64 x86 family ${processor})
if(LMPROF_LIBC STREQUAL glibc)
  set(triple ${processor}-linux-gnu)
  set(link_target ${triple}.2.28)
  set(generic generic-glibc)
  set(flags -D__GLIBC_MINOR__=28)
else()
  set(triple ${processor}-linux-musl)
  set(link_target ${triple})
  set(generic generic-musl)
  set(flags -D_LIBCPP_HAS_MUSL_LIBC)
endif()

# What `zig c++` would tell Clang. Clang is called directly, so that ccache and precompiled headers
# work.
list(APPEND flags --target=${triple} -nostdinc -ffunction-sections -fdata-sections
     -D_LIBCPP_ABI_VERSION=1 -D_LIBCPP_ABI_NAMESPACE=__1 -D_LIBCPP_PSTL_BACKEND_SERIAL
     -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE -D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS
     -D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS -D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS)
list(JOIN flags " " flags)
set(libc_headers "")
foreach(folder libunwind/include include libc/include/${triple} libc/include/${generic}
               libc/include/${family}-linux-any libc/include/any-linux-any)
  string(APPEND libc_headers " -isystem \"$zig/lib/${folder}\"")
endforeach()

# ccache and CMake know a compiler by its name, so the scripts get the usual ones.
if(NOT LMPROF_ZIG_TOOLS)
  set(LMPROF_ZIG_TOOLS ${CMAKE_BINARY_DIR}/toolchain)
  foreach(tool clang clang++ ld.lld ar ranlib)
    configure_file(${CMAKE_CURRENT_LIST_DIR}/zig.sh.in ${LMPROF_ZIG_TOOLS}/${tool} @ONLY
                   FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endforeach()
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LMPROF_ZIG_TOOLS)
set(CMAKE_C_COMPILER ${LMPROF_ZIG_TOOLS}/clang)
set(CMAKE_CXX_COMPILER ${LMPROF_ZIG_TOOLS}/clang++)
set(CMAKE_AR ${LMPROF_ZIG_TOOLS}/ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${LMPROF_ZIG_TOOLS}/ranlib CACHE FILEPATH "")
# zig has no strip, so the linker strips.
set(CMAKE_STRIP "" CACHE FILEPATH "")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-O2 -s -Wl,-z,max-page-size=65536")
endforeach()
