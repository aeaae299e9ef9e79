# shellcheck shell=bash
# Installs the engines on ggml other than llama.cpp. Needs engines.sh.

readonly OLLAMA_RELEASE=0.24.0
readonly WHISPER_RELEASE=1.8.3

# Given conda, exports the prefixes LMPROF_TEST_OLLAMA and LMPROF_TEST_WHISPER. Each package brings
# its own ggml, so they can't share one. Together they take 110 MB.
ensure_ggml_programs() {
  find_conda >/dev/null || return 0
  export LMPROF_TEST_OLLAMA=$CACHE/ollama-$OLLAMA_RELEASE
  export LMPROF_TEST_WHISPER=$CACHE/whisper-$WHISPER_RELEASE
  locked ollama create_conda_prefix "$LMPROF_TEST_OLLAMA" "ollama=$OLLAMA_RELEASE=cpu*" ||
    die "could not install ollama from conda-forge"
  # Later builds add the microphone examples, and with them SDL and a desktop's libraries.
  locked whisper create_conda_prefix "$LMPROF_TEST_WHISPER" "whisper.cpp=$WHISPER_RELEASE=*_0" ||
    die "could not install whisper.cpp from conda-forge"
}
