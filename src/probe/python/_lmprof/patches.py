"""Replaces attributes of an engine's classes, and can put them back."""

from __future__ import annotations

_ABSENT = object()
# For each class and name: what it held, and what the hooks put there.
_replaced: dict[tuple[type, str], tuple[object, object]] = {}


def is_in_place(owner: type, name: str) -> bool:
    return (owner, name) in _replaced


def replace(owner: type, name: str, value: object) -> None:
    if not is_in_place(owner, name):
        _replaced[owner, name] = (vars(owner).get(name, _ABSENT), value)
        setattr(owner, name, value)


def undo() -> None:
    """Leaves a replacement that the program has since wrapped in one of its own."""
    for (owner, name), (before, value) in list(_replaced.items()):
        if vars(owner).get(name) is not value:
            continue
        del _replaced[owner, name]
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)
