# shellcheck shell=bash
# Converts one Hugging Face checkpoint for each engine, with its maker's exporter. Needs engines.sh,
# and each engine's ensure_ function to have run.
#
# Each convert_ENGINE takes the checkpoint and an empty folder, in which it runs.

# Some exporters can't use the tests' PyTorch. conda-forge's build for the CPU is a fifth its size.
readonly EXPORTERS_TORCH=2.13.0
readonly EXPORTERS_PREFIX=$CACHE/pytorch-$EXPORTERS_TORCH

# exporter NAME: prints the bin folder of scripts/requirements/export-NAME.txt on top of that PyTorch.
# They disagree on transformers, so each has its own.
exporter() {
  local venv=$PWD/exporter
  locked pytorch create_conda_prefix "$EXPORTERS_PREFIX" "pytorch=$EXPORTERS_TORCH=cpu_generic_py311*" \
    'torchvision=*=cpu*' &&
    quietly "$EXPORTERS_PREFIX/bin/python" -m venv --system-site-packages "$venv" &&
    quietly "$venv/bin/python" -m pip install --no-compile \
      --requirement "$ROOT/scripts/requirements/export-$1.txt" &&
    echo "$venv/bin"
}

convert_llama_cpp() {
  local python
  python=$(ensure_venv hub models) && "$python" "$ROOT/scripts/models/convert.py" --f32 "$1" model.gguf
}

convert_onnx_runtime() {
  local bin
  # The builder loads the system's C++ library first, which is too old for that PyTorch.
  bin=$(exporter onnxruntime) &&
    LD_LIBRARY_PATH=$EXPORTERS_PREFIX/lib "$bin/python" -m onnxruntime_genai.models.builder \
      -i "$1" -o . -c exporter/cache -p fp32 -e cpu --extra_options hf_token=false
}

convert_executorch() {
  "$LMPROF_TEST_EXECUTORCH_PYTHON" "$ROOT/scripts/models/convert_for_executorch.py" "$1" .
}

convert_litert() {
  local bin
  bin=$(exporter litert) &&
    "$bin/litert-torch" export_hf "$1" . --quantization_recipe= --cache_length=512 \
      --prefill_lengths=32,128
}

# It has no 32-bit files, but widens these when it loads them. The exporter's own way to the
# converter imports MNN.tools, which reports to MNN's makers.
convert_mnn() {
  local bin
  bin=$(exporter mnn) || return
  printf '#!%s\nimport sys, _tools\n_tools.mnnconvert(sys.argv)\n' "$bin/python" >"$bin/MNNConvert" &&
    chmod +x "$bin/MNNConvert" &&
    "$bin/python" "$(packages_of "$bin/python")/llmexport/llmexport.py" --path "$1" --export mnn \
      --mnnconvert exporter/bin/MNNConvert --quant_bit 16 --dst_path .
}

convert_openvino() {
  local bin
  bin=$(exporter openvino) &&
    "$bin/optimum-cli" export openvino --model "$1" --task text-generation-with-past \
      --weight-format fp32 .
}

# ensure_converted ENGINE CHECKPOINT FOLDER
ensure_converted() {
  local work=$3.partial
  [[ -d $3 ]] && return
  say "Converting the model for $1, which takes up to a few minutes"
  rm -rf "$work" && mkdir -p "$work" &&
    (cd "$work" && quietly "convert_$1" "$2") &&
    rm -rf "$work/exporter" && mv "$work" "$3"
}
