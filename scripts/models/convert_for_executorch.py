"""Exports a Llama-shaped Hugging Face checkpoint for ExecuTorch: CHECKPOINT FOLDER

The exporter reads only Meta's names for weights and sizes, so this renames them first.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from executorch.examples.models.llama.export_llama_lib import build_args_parser, export_llama
from safetensors.torch import load_file

WEIGHT_NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    "lm_head": "output",
    **{f"self_attn.{each}_proj": f"attention.w{each}" for each in "qkvo"},
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
}
SIZE_NAMES = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_attention_heads": "n_heads",
    "num_key_value_heads": "n_kv_heads",
    "num_hidden_layers": "n_layers",
    "rms_norm_eps": "norm_eps",
    "rope_theta": "rope_theta",
    "vocab_size": "vocab_size",
}


def renamed(name: str) -> str:
    for theirs, metas in WEIGHT_NAMES.items():
        name = name.replace(theirs, metas)
    return name


def export(checkpoint: Path, folder: Path, scratch: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    sizes = {metas: config[theirs] for theirs, metas in SIZE_NAMES.items()}
    (scratch / "sizes.json").write_text(json.dumps(sizes | {"use_hf_rope": True}))
    weights = {renamed(name): w for name, w in load_file(checkpoint / "model.safetensors").items()}
    weights.setdefault("output.weight", weights["tok_embeddings.weight"])
    torch.save(weights, scratch / "weights.pth")
    metadata = {"get_bos_id": config["bos_token_id"], "get_eos_ids": [config["eos_token_id"]]}
    flags = [
        *("--checkpoint", scratch / "weights.pth", "--params", scratch / "sizes.json"),
        *("--metadata", json.dumps(metadata), "--dtype-override", "fp32"),
        *("--max_seq_length", 128, "--max_context_length", 512),
        *("--use_kv_cache", "--use_sdpa_with_kv_cache", "--xnnpack", "--xnnpack-extended-ops"),
        *("--output_name", folder.resolve() / "model.pte"),
    ]
    export_llama(build_args_parser().parse_args(list(map(str, flags))))
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(checkpoint / name, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        export(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
