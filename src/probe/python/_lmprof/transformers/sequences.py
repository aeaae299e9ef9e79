"""Counts the tokens of one generate() from the shapes of what it passes around."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Mapping
from typing import Any

from _lmprof import probe
from _lmprof.probe import Part
from _lmprof.torch.ops import unobserved
from _lmprof.transformers.contexts import Context

STEPS_BETWEEN_SEARCHES = 8


def first_of(keywords: Mapping[str, Any], *names: str) -> Any:
    return next((keywords[name] for name in names if keywords.get(name) is not None), None)


def tokens_held(keywords: Mapping[str, Any]) -> int:
    cache = first_of(keywords, "cache", "past_key_values")
    if not hasattr(cache, "get_seq_length"):
        return 0
    with unobserved():
        return int(cache.get_seq_length())


def shape_of_input(arguments: Any, keywords: Mapping[str, Any]) -> tuple[int, int]:
    given = first_of(
        keywords, "decoder_input_ids", "decoder_inputs_embeds", "input_ids", "inputs_embeds"
    )
    rows, count = (arguments[0] if given is None else given).shape[:2]
    return rows, count


def is_padding_mask(mask: Any) -> bool:
    return getattr(mask, "ndim", 0) == 2


def has_values(*tensors: Any) -> bool:
    """Whether reading them is harmless. It is not while a model is traced or captured."""
    torch = sys.modules["torch"]
    if getattr(torch._C, "_get_tracing_state", lambda: None)() is not None:
        return False
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        return False
    return all(
        type(each) is torch.Tensor and not each.is_meta for each in tensors if each is not None
    )


def count_input(arguments: Any, keywords: Mapping[str, Any]) -> tuple[int, int]:
    """The tokens of a call to a model without a cache, and its padding."""
    ids: Any = arguments[0] if arguments else keywords.get("input_ids")
    mask: Any = keywords.get("attention_mask")
    if ids is None or not has_values(ids, mask) or ids.ndim != 2 or ids.is_floating_point():
        return 0, 0
    with unobserved():
        positions = ids.numel()
        tokens = int(mask.count_nonzero()) if is_padding_mask(mask) else positions
    return tokens, max(positions - tokens, 0)


class Sequences:
    """A row of the batch is a sequence. Its padding, and what follows its end, are no tokens."""

    def __init__(self, prompt: Any, mask: Any, context: Context, *, is_encoded: bool) -> None:
        shape: tuple[int, ...] = getattr(mask if is_padding_mask(mask) else prompt, "shape", (1,))
        self.prompts = shape[0]
        self.prompt_length = shape[1] if len(shape) > 1 and not is_encoded else 0
        self.mask = mask
        self.context, self.taken, _ = context
        self.is_encoded = is_encoded
        self.expects_drafts = False
        self.numbers: list[int] = []  # each row's sequence number
        self.padding: list[int] = []
        self.pads_at_end: list[bool] = []
        self.running: list[int] = []
        self.followers: list[Any] = []  # each row's prompt so far
        self.positions = 0  # of the last call, with its padding
        self.end_ids: frozenset[int] = frozenset()  # tokens with which the model ends an answer
        self.searched = 0  # for those, up to this length
        self.held = 0  # positions in the cache
        self.length: int | None = None  # of the token ids at the last sampling
        self.beyond_ids = 0  # positions that have no token id, such as those given as embeddings
        self.has_sampled = False
        self.awaits_sampling = False

    def release(self) -> None:
        for number in self.numbers:
            probe.remove_sequence(self.context, number)
            del self.taken[number]
        self.numbers = []

    def expect_drafts(self, token_ids: Any) -> None:
        """The first step may then make several tokens, and evaluate more than it keeps."""
        self.expects_drafts = True
        self.length = token_ids.shape[1]

    def evaluate(self, arguments: Any, keywords: Mapping[str, Any]) -> list[Part]:
        """Returns the tokens of a call to the model."""
        if self.awaits_sampling:
            self.positions = 0
            return []  # a logits processor calls the model, as classifier-free guidance does
        rows, count = shape_of_input(arguments, keywords)
        if rows != len(self.numbers):
            self.start(rows, keywords)
        begin = 0 if keywords.get("use_cache") is False else self.held
        end = begin + count
        # Each draft has logits, and so has the last token before them.
        drafts = end - self.length - self.beyond_ids if self.expects_drafts and self.length else 0
        source = probe.SAMPLED if self.has_sampled else probe.GIVEN
        self.held, self.positions = end, rows * count
        self.awaits_sampling = self.has_sampled or end >= self.prompt_length
        parts = []
        for row in self.running:
            first = max(begin, self.padding[row])
            if end > first:
                depth = first - self.padding[row]
                parts.append(
                    Part(self.numbers[row], depth, end - first, source, 1 + max(drafts, 0))
                )
        return parts if self.has_sampled else self.with_repeats(parts, arguments, keywords)

    def with_repeats(
        self, parts: list[Part], arguments: Any, keywords: Mapping[str, Any]
    ) -> list[Part]:
        ids: Any = arguments[0] if arguments else keywords.get("input_ids")
        # An image's tokens are all alike, and beams are copies of one prompt.
        has_media = any(key.startswith(("pixel_", "image_", "input_features")) for key in keywords)
        is_plain = not (self.is_encoded or has_media or self.expects_drafts)
        if ids is None or not is_plain or not has_values(ids) or ids.ndim != 2:
            return parts
        if not len(parts) == len(ids) == self.prompts:
            return parts
        with unobserved():
            rows = ids.tolist()
        return [
            part.with_repeats(
                follower, self.context, row[: part.tokens] if is_first else row[-part.tokens :]
            )
            for part, follower, row, is_first in zip(parts, self.followers, rows, self.pads_at_end)
        ]

    def start(self, rows: int, keywords: Mapping[str, Any]) -> None:
        self.release()
        free = (each for each in itertools.count() if self.taken.setdefault(each, self) is self)
        self.numbers = list(itertools.islice(free, rows))
        self.running = list(range(rows))
        self.held = tokens_held(keywords)
        self.padding = [0] * rows
        self.pads_at_end = [False] * rows
        self.followers = [probe.Handle() for _ in range(rows)]
        # Prefer generate()'s mask. The model's may cover only a chunk, or have four dimensions.
        mask: Any = self.mask if is_padding_mask(self.mask) else keywords.get("attention_mask")
        if (
            not self.is_encoded
            and is_padding_mask(mask)
            and has_values(mask)
            and rows % len(mask) == 0
        ):
            with unobserved():
                padding = (mask == 0).sum(dim=1).tolist()
                self.pads_at_end = (mask[:, -1] == 0).tolist()
            self.padding = [padding[row * len(padding) // rows] for row in range(rows)]

    def sample(self, token_ids: Any, is_done: Any) -> list[Part]:
        """Returns the new tokens, from the input and the result of the stopping criteria."""
        rows, length = token_ids.shape[:2]
        if self.length is None:
            self.length = length - 1
            self.beyond_ids = self.held - self.length
        depths = range(self.length + self.beyond_ids, length + self.beyond_ids)
        self.length = length
        self.held = length + self.beyond_ids - 1
        self.has_sampled = True
        self.awaits_sampling = False

        makers = self.running
        if rows != len(self.numbers):
            # A beam search asks about more candidates than it has beams, and keeps one a prompt.
            makers = self.running[:: max(1, len(self.numbers) // self.prompts)]
        elif rows > 1:
            with unobserved():
                done = is_done.tolist()
            self.running = [row for row in self.running if not done[row]]
        return [
            Part(self.numbers[row], depth - self.padding[row], 1)
            for row in makers
            for depth in depths
        ]

    def find_ends(self, token_ids: Any) -> None:
        """Tells the probe of answers that have ended. It looks seldom, since that is slow."""
        rows, length = token_ids.shape[:2]
        self.searched = self.searched or length - 1
        if (
            length - self.searched < STEPS_BETWEEN_SEARCHES
            or rows != self.prompts
            or not has_values(token_ids)
        ):
            return
        with unobserved():
            new = token_ids[:, self.searched :].tolist()
        self.searched = length
        for row in self.running:
            if not self.end_ids.isdisjoint(new[row]):
                probe.end_text(self.context, self.numbers[row])
