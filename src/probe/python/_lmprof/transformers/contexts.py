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
