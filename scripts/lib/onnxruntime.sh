# shellcheck shell=bash
# Installs ONNX Runtime in its forms. Needs engines.sh.

readonly ONNXRUNTIME_CPP_RELEASE=1.24.2

# Exports LMPROF_TEST_ONNX_PYTHON, which has onnxruntime and onnxruntime-genai,
# LMPROF_TEST_OLDER_ONNX_PYTHON, and given conda, LMPROF_TEST_ONNXRUNTIME, the C++ package's prefix.
ensure_onnxruntime() {
  LMPROF_TEST_ONNX_PYTHON=$(ensure_venv onnxruntime) || die "could not install ONNX Runtime"
  LMPROF_TEST_OLDER_ONNX_PYTHON=$(ensure_venv onnxruntime-older) ||
    die "could not install the older ONNX Runtime"
  export LMPROF_TEST_ONNX_PYTHON LMPROF_TEST_OLDER_ONNX_PYTHON ORT_DISABLE_TELEMETRY=1
  find_conda >/dev/null || return 0
  export LMPROF_TEST_ONNXRUNTIME=$CACHE/onnxruntime-$ONNXRUNTIME_CPP_RELEASE
  locked onnxruntime create_conda_prefix "$LMPROF_TEST_ONNXRUNTIME" \
    "onnxruntime-cpp=$ONNXRUNTIME_CPP_RELEASE=*cpu" ||
    die "could not install onnxruntime-cpp from conda-forge"
}
