# shellcheck shell=bash
# Installs MNN. Needs python.sh.

# Exports LMPROF_TEST_MNN_PYTHON. Nothing may import MNN.tools with it, or run the wheel's commands
# such as mnnconvert: they install a package, and report their use to MNN's makers.
ensure_mnn() {
  LMPROF_TEST_MNN_PYTHON=$(ensure_venv mnn) || die "could not install MNN"
  export LMPROF_TEST_MNN_PYTHON
}
