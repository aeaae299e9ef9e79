"""Gives each transformers model a context id, and records its properties once."""

from __future__ import annotations

import functools
import os
import sys
import weakref
from pathlib import PurePath
from typing import Any, NamedTuple

from _lmprof import probe
from _lmprof.torch import modules


class Context(NamedTuple):
    number: int
    sequences: dict[int, object]  # who has each sequence number that is in use
    reference: weakref.ref[Any]


# By the id of the model, and whether it drafts, since a model may draft for itself.
known: dict[tuple[int, bool], Context] = {}
os.register_at_fork(after_in_child=known.clear)

# Chat templates end a turn with these, whatever a model's files call its end token.
TURN_ENDS = ("<|im_end|>", "<|eot_id|>", "<end_of_turn>")
tokenizers_ends: dict[str, set[int]] = {}  # by the name of their model


def remember_ends(tokenizer: Any) -> None:
    if tokenizer.name_or_path not in tokenizers_ends:
        ends = tokenizers_ends[tokenizer.name_or_path] = set()
        added = tokenizer.get_added_vocab()
        ends.update(added[name] for name in (*TURN_ENDS, tokenizer.eos_token) if name in added)


def end_ids_of(model: Any) -> frozenset[int]:
    """The tokens with which the model ends an answer, whichever the program stops at."""
    ids = set(tokenizers_ends.get(model.name_or_path, ()) if model.name_or_path else ())
    stated = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
    ids.update(stated if isinstance(stated, list) else [stated] if isinstance(stated, int) else [])
    return frozenset(ids)


def describe(model: Any, context: int) -> None:
    torch = sys.modules["torch"]
    parameters = list(model.parameters())
    config = model.config
    text_config = config.get_text_config() if hasattr(config, "get_text_config") else config
    version = sys.modules["transformers"].__version__
    facts = {
        "engine.name": "PyTorch",
        "engine.package": f"torch {torch.version.__version__}, transformers {version}",
        "model.file": PurePath(model.name_or_path or "").name,
        "model.description": f"{type(model).__name__} {str(model.dtype).rpartition('.')[2]}",
        "model.parameters": sum(parameter.numel() for parameter in parameters),
        "model.bytes": sum(each.numel() * each.element_size() for each in parameters),
        "model.layers": getattr(text_config, "num_hidden_layers", None),
        "settings.threads": torch.get_num_threads(),
        "settings.batch_threads": torch.get_num_threads(),
    }
    probe.describe(context, facts)


def context_of(model: Any, *, is_draft: bool) -> Context:
    key = (id(model), is_draft)
    context = known.get(key)
    if context is None:
        new = Context(
            probe.new_context(), {}, weakref.ref(model, functools.partial(known.pop, key))
        )
        context = known.setdefault(key, new)
        if context is new:  # or else another thread was first
            if probe.records_ops():
                modules.name_all(model)
            describe(model, new.number)
    return context
