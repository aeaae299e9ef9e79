# shellcheck shell=bash
# Gets the demo's model. Needs python.sh.

readonly DEMO_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
readonly REAL_MODEL=$CACHE/models/${DEMO_MODEL#*/}-Q8_0.gguf
readonly GENERATED_MODEL=$CACHE/models/generated-135m.gguf

# The tools write GGUF files atomically, so one that exists is whole.
create_demo_model() {
  [[ -f $REAL_MODEL ]] && return

  local python checkpoint=$CACHE/models/${DEMO_MODEL#*/}
  python=$(ensure_venv hub models) || return
  say "Downloading $DEMO_MODEL from the Hugging Face hub (270 MB)"
  if "$python" scripts/models/download.py "$DEMO_MODEL" "$checkpoint"; then
    say "Converting it to $REAL_MODEL"
    local status=0
    "$python" scripts/models/convert.py "$checkpoint" "$REAL_MODEL" || status=$?
    # After a failure too, so that a damaged download is not tried for ever.
    rm -rf "$checkpoint"
    return "$status"
  fi

  say "The hub is out of reach, so this run uses a generated model of the same shapes."
  say "Its timings are real, but its text is noise. The next run tries the hub again."
  [[ -f $GENERATED_MODEL ]] || "$python" scripts/models/make_model.py 135m "$GENERATED_MODEL"
}

fetch_demo_model() { locked demo-model create_demo_model >&2; }

# Prints the path of the real model, or failing that of a generated one.
demo_model() { if [[ -f $REAL_MODEL ]]; then echo "$REAL_MODEL"; else echo "$GENERATED_MODEL"; fi; }
