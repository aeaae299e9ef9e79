"""Starts and ends the hooks in a Python that was already running, for `record --pid`."""

from __future__ import annotations

import sys

from _lmprof import imports, patches

# The other engines' hooks must see a model being loaded.
ATTACHABLE = [name for name in imports.HOOKS if name.startswith(("torch", "transformers"))]


def arrive() -> None:
    leave()  # the child of a fork still has its parent's hooks
    imports.start(ATTACHABLE)


def leave() -> None:
    imports.stop()
    patches.undo()
    if generation := sys.modules.get("_lmprof.transformers.generation"):
        generation.forget()
