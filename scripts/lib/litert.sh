# shellcheck shell=bash
# Installs LiteRT-LM. Needs python.sh.

# Exports LMPROF_TEST_LITERT_PYTHON, and LMPROF_TEST_OLDER_LITERT_PYTHON, beside which lies the
# litert-lm command.
ensure_litert() {
  LMPROF_TEST_LITERT_PYTHON=$(ensure_venv litert) || die "could not install LiteRT-LM"
  LMPROF_TEST_OLDER_LITERT_PYTHON=$(ensure_venv litert-older) ||
    die "could not install the older LiteRT-LM"
  export LMPROF_TEST_LITERT_PYTHON LMPROF_TEST_OLDER_LITERT_PYTHON
}
