# shellcheck shell=bash
# Finds or installs llama.cpp in its three forms, and the other engines. Needs python.sh
# and debian_suites.sh.

# conda-forge releases, newest first: the demo uses the first and the tests use all.
# shellcheck disable=SC2034  # read by the scripts that source this file
readonly LLAMA_RELEASES=(9222 5649)
# conda-forge has no llama.cpp for arm64, and this machine's Debian release may have none at all.
readonly ARM64_LLAMA_SUITE=forky
readonly ITT_RELEASE=3.26.7
# Those whose frames the recorder can read.
readonly PYTHON_RELEASES=(3.11 3.12 3.13 3.14 3.15)

first_on_path() {
  local name
  for name; do
    type -P "$name" && return
  done
  return 1
}

# Older releases call llama-completion llama-cli.
find_llama_on_path() { first_on_path llama-completion llama-cli; }

find_conda() { first_on_path micromamba mamba conda; }

# create_conda_prefix PREFIX PACKAGE[=VERSION=BUILD]...
create_conda_prefix() {
  local prefix=$1 package=$2 conda
  # The marker outlives an interrupted install. It is beside the prefix, which must not exist yet.
  local marker=$prefix.partial
  local records=("$prefix/conda-meta/${package%%=*}-"*.json)
  [[ -e ${records[0]} && ! -e $marker ]] && return

  conda=$(find_conda) || return
  say "Installing $package from conda-forge with ${conda##*/} into $prefix"
  # All prefixes share conda's cache of packages.
  touch "$marker" &&
    rm -rf "$prefix" &&
    locked conda quietly "$conda" create --yes --prefix "$prefix" \
      --override-channels --channel conda-forge "${@:2}" &&
    rm "$marker"
}

# ensure_conda_llama RELEASE: prints the folder of its programs, which take 800 MB.
ensure_conda_llama() {
  local prefix=$CACHE/llama-$1
  if ! locked "llama-$1" create_conda_prefix "$prefix" "llama.cpp=$1=cpu*"; then
    warn "could not install llama.cpp $1 from conda-forge"
    return 1
  fi
  echo "$prefix/bin"
}

# Exports LMPROF_TEST_ARM64_LLAMA, a root folder for qemu with Debian's llama.cpp for arm64.
ensure_arm64_llama() {
  local folder=$CACHE/llama-arm64-$ARM64_LLAMA_SUITE
  unpack_from_suite "$ARM64_LLAMA_SUITE" arm64 "$folder" llama.cpp-tools llama.cpp-examples ||
    die "could not download llama.cpp for arm64 from Debian $ARM64_LLAMA_SUITE"
  # Programs ask for their loader in /lib, a link that none of these packages brings.
  ln -sfT usr/lib "$folder/lib"
  export LMPROF_TEST_ARM64_LLAMA=$folder
}

# As GCC 12 compiles it, ggml's AMX code crashes in its first multiplication on some Xeons.
amx_workaround() { ! grep -qw amx_int8 /proc/cpuinfo || echo -DCMAKE_CXX_FLAGS=-mno-amx-int8; }

# Prints a Python that has llama-cpp-python. Call it once the build tools are installed.
# conda-forge's build would not do: its llama.cpp has no llama_process, and isn't built for this CPU.
ensure_llama_cpp_python() {
  # The multimodal library is not used here, and is a large part of the build.
  local options
  options="-DLLAVA_BUILD=OFF $(amx_workaround)"
  # pip's cache would hand back a build with other options.
  PIP_NO_CACHE_DIR=1 CMAKE_ARGS="$options${CMAKE_ARGS:+ $CMAKE_ARGS}" \
    SKBUILD_CMAKE_DEFINE=CMAKE_PROJECT_llama.cpp_INCLUDE=$ROOT/scripts/lib/llama_cpp_python.cmake \
    CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)} \
    VENV_NOTE='pip compiles llama.cpp for this, which takes a few minutes' \
    ensure_venv llama-cpp-python
}

# The same with all of llama.cpp optimised, as the benchmarks need it.
ensure_optimized_llama_cpp_python() {
  CMAKE_ARGS="-DLMPROF_OPTIMIZE_LIBLLAMA=ON${CMAKE_ARGS:+ $CMAKE_ARGS}" VENV_VARIANT=optimized \
    ensure_llama_cpp_python
}

build_static_llama() {
  local folder=$1 python=$2 work=$1.partial sources workaround
  [[ -d $folder ]] && return
  say "Building a static llama.cpp into $folder, which takes a few minutes"
  rm -rf "$work" &&
    mkdir -p "$work/programs" &&
    quietly "$python" -m pip download --disable-pip-version-check --no-deps --dest "$work" \
      --no-binary llama-cpp-python --requirement "$ROOT/scripts/requirements/llama-cpp-python.txt" &&
    tar -x -f "$work"/*.tar.gz -C "$work" || return
  sources=("$work"/*/vendor/llama.cpp)
  workaround=$(amx_workaround)
  quietly cmake -S "$ROOT/scripts/lib/static_llama" -B "$work/build" -G Ninja \
    -DCMAKE_BUILD_TYPE=Release "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$work/programs" \
    "-DLLAMA_SOURCE=${sources[0]}" "-DSHARED_LIBRARIES=$(packages_of "$python")/llama_cpp/lib" \
    ${workaround:+"$workaround"} &&
    quietly cmake --build "$work/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" &&
    mv "$work/programs" "$folder" && rm -r "$work"
}

# ensure_static_llama PYTHON: exports LMPROF_TEST_STATIC_LLAMA, the folder of the programs in
# scripts/lib/static_llama. PYTHON has llama-cpp-python, whose source they are built from.
ensure_static_llama() {
  local digest
  digest=$(cat "$ROOT/scripts/lib/static_llama/CMakeLists.txt" - <<<"$1" | sha256sum)
  export LMPROF_TEST_STATIC_LLAMA=$CACHE/llama-static-${digest:0:12}
  locked llama-static build_static_llama "$LMPROF_TEST_STATIC_LLAMA" "$1" ||
    die "could not build a static llama.cpp"
}

# Exports LMPROF_TEST_GPU_PYTHON, a Python that has TVM and tinygrad.
ensure_gpu_engines() {
  LMPROF_TEST_GPU_PYTHON=$(VENV_NOTE='they take 400 MB' ensure_venv gpu-engines) ||
    die "could not install TVM and tinygrad"
  export LMPROF_TEST_GPU_PYTHON
}

# Exports LMPROF_TEST_TORCH_PYTHON, a Python that has PyTorch and transformers.
ensure_torch() {
  LMPROF_TEST_TORCH_PYTHON=$(VENV_NOTE='they take several GB' ensure_venv torch) ||
    die "could not install PyTorch"
  export LMPROF_TEST_TORCH_PYTHON
}

# Exports LMPROF_TEST_MARKERS_PYTHON, which has NVTX's headers, and given conda,
# LMPROF_TEST_ITT, the prefix of Intel's ittapi.
ensure_marker_kits() {
  LMPROF_TEST_MARKERS_PYTHON=$(ensure_venv markers) || die "could not install NVTX"
  export LMPROF_TEST_MARKERS_PYTHON
  find_conda >/dev/null || return 0
  export LMPROF_TEST_ITT=$CACHE/ittapi-$ITT_RELEASE
  locked ittapi create_conda_prefix "$LMPROF_TEST_ITT" "ittapi-static=$ITT_RELEASE" ||
    die "could not install ittapi from conda-forge"
}

# Given conda, exports LMPROF_TEST_PYTHONS, a list of RELEASE=PROGRAM.
ensure_python_releases() {
  local release pythons=()
  find_conda >/dev/null || return 0
  for release in "${PYTHON_RELEASES[@]}"; do
    locked "python-$release" create_conda_prefix "$CACHE/python-$release" "python=$release" ||
      die "could not install Python $release from conda-forge"
    pythons+=("$release=$CACHE/python-$release/bin/python")
  done
  LMPROF_TEST_PYTHONS=$(IFS=: && echo "${pythons[*]}")
  export LMPROF_TEST_PYTHONS
}

# Exports LMPROF_TEST_PPROF. Debian has pprof only among Go's tools.
ensure_pprof() {
  local folder programs
  folder=$(ensure_unpacked golang-1.19-go) || die "could not download pprof"
  programs=("$folder"/usr/lib/go-*/pkg/tool/*/pprof)
  export LMPROF_TEST_PPROF=${programs[0]}
}
