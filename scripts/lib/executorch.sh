# shellcheck shell=bash
# Installs ExecuTorch. Needs engines.sh.

# Exports LMPROF_TEST_EXECUTORCH_PYTHON, with the wheel's headers and libraries but no PyTorch.
ensure_executorch_wheel() {
  LMPROF_TEST_EXECUTORCH_PYTHON=$(PIP_NO_DEPS=1 ensure_venv executorch) ||
    die "could not install ExecuTorch"
  export LMPROF_TEST_EXECUTORCH_PYTHON
}

# The wheel asks for the PyTorch before the tests' own, and works with theirs. So it borrows theirs,
# which saves 6 GB. Call ensure_torch first.
ensure_executorch() {
  ensure_executorch_wheel
  packages_of "$LMPROF_TEST_TORCH_PYTHON" \
    >"$(packages_of "$LMPROF_TEST_EXECUTORCH_PYTHON")/borrowed_torch.pth"
}
