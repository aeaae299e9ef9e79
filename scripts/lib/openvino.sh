# shellcheck shell=bash
# Installs OpenVINO GenAI. Needs python.sh.

# Exports LMPROF_TEST_OPENVINO_PYTHON and LMPROF_TEST_OLDER_OPENVINO_PYTHON. Unless its telemetry
# is off, importing openvino reports to Intel and writes to the home folder.
ensure_openvino() {
  LMPROF_TEST_OPENVINO_PYTHON=$(ensure_venv openvino) || die "could not install OpenVINO GenAI"
  LMPROF_TEST_OLDER_OPENVINO_PYTHON=$(ensure_venv openvino-older) ||
    die "could not install the older OpenVINO GenAI"
  export LMPROF_TEST_OPENVINO_PYTHON LMPROF_TEST_OLDER_OPENVINO_PYTHON OPENVINO_TELEMETRY_OPTOUT=1
}
