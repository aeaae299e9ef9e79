# shellcheck shell=bash
# Installs ExecuTorch. Needs engines.sh, and ensure_torch to have run.

# Exports LMPROF_TEST_EXECUTORCH_PYTHON. The wheel asks for the PyTorch before the tests' own, and
# works with theirs. So it goes in without its dependencies and borrows theirs, which saves 6 GB.
ensure_executorch() {
  local torch=${LMPROF_TEST_TORCH_PYTHON%/bin/python}
  LMPROF_TEST_EXECUTORCH_PYTHON=$(PIP_NO_DEPS=1 VENV_VARIANT=${torch##*-} ensure_venv executorch) ||
    die "could not install ExecuTorch"
  packages_of "$LMPROF_TEST_TORCH_PYTHON" \
    >"$(packages_of "$LMPROF_TEST_EXECUTORCH_PYTHON")/borrowed_torch.pth"
  export LMPROF_TEST_EXECUTORCH_PYTHON
}
