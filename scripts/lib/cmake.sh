# shellcheck shell=bash
# Configures and builds CMake presets. Needs apt.sh and python.sh.

readonly BUILD_PACKAGES=(
  g++ cmake ninja-build pkg-config
  libcli11-dev libflatbuffers-dev libfmt-dev libprotozero-dev libzstd-dev nlohmann-json3-dev
  libcapstone-dev libcctz-dev libcsv-dev libdw-dev libutf8proc-dev rapidjson-dev
  glslang-tools libvulkan-dev opencl-c-headers
  libboost-dev libcpp-httplib-dev libsqlite3-dev zlib1g-dev
  libeigen3-dev libtomlplusplus-dev node-d3
)
# shellcheck disable=SC2034  # read by the scripts that source this file
readonly DEVICE_BUILD_PACKAGES=(cmake glslang-tools libvulkan-dev ninja-build opencl-c-headers)
readonly TEST_BUILD_PACKAGES=(
  ccache libclblast-dev libgmock-dev libgtest-dev librapidcheck-dev ocl-icd-opencl-dev
)
# shellcheck disable=SC2034  # read by the scripts that source this file
readonly FORMAT_PACKAGES=(clang-format-16 shellcheck) CLANG_TIDY_PACKAGES=(clang-22 clang-tidy-22)
# Drivers that run GPU work on the CPU.
# shellcheck disable=SC2034  # read by the scripts that source this file
readonly GPU_DRIVER_PACKAGES=(mesa-vulkan-drivers pocl-opencl-icd vulkan-validationlayers)

# ensure_build_tools [PACKAGE...]: what the programs need, and more packages in the same go.
ensure_build_tools() {
  ensure_packages "${BUILD_PACKAGES[@]}" "$@"
  require_commands cmake ninja pkg-config "${CXX:-c++}"
}

# ensure_test_build_tools [PACKAGE...]: the same, for the tests and benchmarks too.
ensure_test_build_tools() { ensure_build_tools "${TEST_BUILD_PACKAGES[@]}" "$@"; }

# The presets that zig cross-compiles, and that the packages carry.
readonly CROSS_PRESETS=(aarch64 android android-x86_64)
is_cross_preset() { [[ " ${CROSS_PRESETS[*]} " == *" $1 "* ]]; }

# configure PRESET [CMAKE_OPTION...]
configure() {
  local preset=$1 settings=build/$1/CMakeCache.txt python zig
  shift
  if is_cross_preset "$preset"; then
    python=$(ensure_venv zig) || die "could not install ziglang, which compiles for devices"
    zig=$(packages_of "$python")/ziglang
    set -- "$@" "-DLMPROF_ZIG:PATH=$zig"
    # CMake keeps the compiler that a build folder was made with.
    [[ ! -f $settings ]] || grep -qxF "LMPROF_ZIG:PATH=$zig" "$settings" || rm -r "build/$preset"
  fi
  # CMake refuses a build folder that was moved or copied along with the checkout.
  if [[ -f $settings ]] && ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$ROOT" "$settings"; then
    rm -r "$settings" "build/$preset/CMakeFiles"
  fi
  quietly cmake --preset "$preset" "$@" || die "CMake could not configure the $preset preset"
}

# configure_with_tests PRESET: also builds the fixtures that need what engines.sh has installed.
configure_with_tests() {
  local launcher='' options=() has_fixtures=false
  [[ $1 != release && $1 != lint ]] || has_fixtures=true
  if have ccache; then
    # BASEDIR and NOHASHDIR let another checkout hit the cache, and SLOPPINESS lets it hold what
    # uses precompiled headers. They are part of the launcher so that a later plain `cmake --build`
    # gets them too.
    launcher="env;CCACHE_DIR=$CACHE/ccache;CCACHE_BASEDIR=$ROOT;CCACHE_NOHASHDIR=1"
    launcher+=";CCACHE_SLOPPINESS=pch_defines,time_macros;CCACHE_PCH_EXTSUM=1"
    # zig is run through scripts that each build folder writes anew.
    ! is_cross_preset "$1" || launcher+=";CCACHE_COMPILERCHECK=content"
    # Preprocessing a second time is what lets the packages' tests find the release build's objects
    # from other folders. The other presets save that time.
    [[ $1 == release || $1 == host ]] || launcher+=";CCACHE_DEPEND=1"
    launcher+=";$ROOT/scripts/lib/ccache.sh"
  fi
  ! $has_fixtures || options=(-DLMPROF_TESTS=ON -DLMPROF_BENCHMARKS=ON)
  if [[ $1 == musl ]] || is_cross_preset "$1"; then options=(-DLMPROF_TESTS=ON); fi
  # With the release preset's flags, it comes from the compiler cache.
  [[ $1 != host ]] || options=(-DCMAKE_COMPILE_WARNING_AS_ERROR=ON)
  if $has_fixtures && [[ -n ${LMPROF_TEST_GPU_PYTHON:-} ]]; then
    options+=("-DLMPROF_TVM_PACKAGES=$(packages_of "$LMPROF_TEST_GPU_PYTHON")")
  fi
  if $has_fixtures && [[ -n ${LMPROF_TEST_MARKERS_PYTHON:-} ]]; then
    options+=("-DLMPROF_NVTX=$(packages_of "$LMPROF_TEST_MARKERS_PYTHON")/nvidia/cu13"
      "-DLMPROF_ITT=${LMPROF_TEST_ITT:-}" "-DLMPROF_LLAMA=$CACHE/llama-${LLAMA_RELEASES[0]}")
  fi
  if $has_fixtures && [[ -n ${LMPROF_TEST_ONNX_PYTHON:-} ]]; then
    options+=("-DLMPROF_ONNXRUNTIME=${LMPROF_TEST_ONNXRUNTIME:-}"
      "-DLMPROF_ONNXRUNTIME_PACKAGES=$(packages_of "$LMPROF_TEST_ONNX_PYTHON")")
  fi
  if $has_fixtures && [[ -n ${LMPROF_TEST_EXECUTORCH_PYTHON:-} ]]; then
    options+=("-DLMPROF_EXECUTORCH_PACKAGES=$(packages_of "$LMPROF_TEST_EXECUTORCH_PYTHON")")
  fi
  if [[ $1 == lint ]]; then
    options+=("-DLMPROF_LIBUNWIND=$(packages_of "$(ensure_venv zig)")/ziglang/lib/libunwind")
  fi
  configure "$1" "-DCMAKE_CXX_COMPILER_LAUNCHER=$launcher" "${options[@]}"
}

# build PRESET [CMAKE_BUILD_OPTION...]
build() {
  say "Building $1"
  cmake --build --preset "$@" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}
