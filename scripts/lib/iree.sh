# shellcheck shell=bash
# Installs IREE and shortfin. Needs python.sh.

# Exports LMPROF_TEST_IREE_PYTHON, a Python that has IREE's compiler and runtime, and
# LMPROF_TEST_SHORTFIN_PYTHON, which has shortfin and the older IREE that goes with it.
ensure_iree() {
  LMPROF_TEST_IREE_PYTHON=$(VENV_NOTE='they take 600 MB' ensure_venv iree) ||
    die "could not install IREE"
  LMPROF_TEST_SHORTFIN_PYTHON=$(VENV_NOTE='they take 650 MB' ensure_venv shortfin) ||
    die "could not install shortfin"
  export LMPROF_TEST_IREE_PYTHON LMPROF_TEST_SHORTFIN_PYTHON
}
