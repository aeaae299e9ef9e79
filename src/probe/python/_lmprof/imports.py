"""Hooks a module as soon as the program has imported it. Until then, this costs nothing more."""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False  # importing typing would slow the start of every interpreter
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# For each module to hook: the module in _lmprof, and its function, that is called with it.
HOOKS = {
    "iree.runtime": ("iree.runtime", "hook"),
    "onnxruntime.capi.onnxruntime_inference_collection": ("onnxruntime.wrappers", "hook"),
    "shortfin_apps.llm.components.generate": ("shortfin.server", "hook"),
    "torch": ("torch.ops", "hook"),
    "transformers.generation.stopping_criteria": ("transformers.generation", "hook_stopping"),
    "transformers.generation.utils": ("transformers.generation", "hook_generate"),
    "transformers.modeling_utils": ("transformers.generation", "hook_models"),
    "transformers.tokenization_utils_base": ("transformers.tokenizers", "hook"),
}
# Those of them that are to be hooked, and are not yet.
awaited: set[str] = set()


def hook(module: ModuleType, name: str) -> None:
    try:
        awaited.remove(name)
    except KeyError:
        return
    try:
        from _lmprof import probe
    except (ImportError, OSError, AttributeError):
        return  # there is no ctypes, no probe or no recording
    own_module, function = HOOKS[name]
    try:
        getattr(__import__(f"_lmprof.{own_module}", fromlist=[function]), function)(module)
    except Exception as error:  # the program must run on, whatever this release looks like
        probe.note(f"This release of {name} could not be observed: {error!r}.")


class HookingLoader:
    """Wraps a module's loader, to hook the module once it has run. The module never sees this."""

    def __init__(self, spec: ModuleSpec, loader: Loader) -> None:
        self.spec = spec
        self.loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self.__dict__.get("loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        hook(module, self.spec.name)


class Finder:
    # The lookups under way. Another finder may ask all the others, so this guards against a loop.
    asking: set[tuple[int, str]] = set()  # noqa: RUF012

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in awaited or target is not None:
            return None
        question = (_thread.get_ident(), name)
        if question in cls.asking:
            return None
        cls.asking.add(question)
        try:
            later = sys.meta_path[sys.meta_path.index(cls) + 1 :]
            specs = (
                each.find_spec(name, path, None) for each in later if hasattr(each, "find_spec")
            )
            spec = next((spec for spec in specs if spec is not None), None)
        finally:
            cls.asking.remove(question)
        if spec and spec.loader is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = HookingLoader(spec, spec.loader)  # type: ignore[assignment]
        return spec


def start(names: Iterable[str] = HOOKS) -> None:
    awaited.update(names)
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)
    for name in names:
        if sys.modules.get(name):
            __import__(name)  # waits, if another thread is still importing it
            hook(sys.modules[name], name)


def stop() -> None:
    """The finder stays. Without it, an import that is under way would skip the next one."""
    awaited.clear()
