"""Counts the tokens of one generate() from the shapes of what it passes around."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from _lmprof.probe import Part
from _lmprof.pytorch import unobserved


def first_of(keywords: Mapping[str, Any], *names: str) -> Any:
    return next((keywords[name] for name in names if keywords.get(name) is not None), None)


def tokens_held(keywords: Mapping[str, Any]) -> int:
    cache = first_of(keywords, "cache", "past_key_values")
    if not hasattr(cache, "get_seq_length"):
        return 0
    with unobserved():
        return int(cache.get_seq_length())


class Sequences:
    """A row of the batch is a sequence. Its padding, and what follows its end, are no tokens."""

    def __init__(self, prompt: Any, *, is_encoded: bool, is_draft: bool) -> None:
        self.prompt_shape = tuple(prompt.shape) if hasattr(prompt, "shape") else None
        self.is_encoded = is_encoded
        self.is_draft = is_draft
        self.rows = 0
        self.padding: list[int] = []
        self.running: list[int] = []
        self.held = 0  # positions in the cache
        self.length: int | None = None  # of the token ids at the last sampling
        self.beyond_ids = 0  # positions that have no token id, such as those given as embeddings

    def evaluate(self, arguments: Any, keywords: Mapping[str, Any]) -> tuple[str, list[Part]]:
        """Gives the phase of a call to the model, and its tokens."""
        given = first_of(
            keywords, "decoder_input_ids", "decoder_inputs_embeds", "input_ids", "inputs_embeds"
        )
        rows, count = (arguments[0] if given is None else given).shape[:2]
        if rows != self.rows:
            self.start(rows, keywords)
        if self.length is not None and keywords.get("use_cache") is False:
            count = 1  # the rest is evaluated again only for want of a cache
        begin, end = self.held, self.held + count
        self.held = end
        parts = []
        for row in self.running:
            first = max(begin, self.padding[row])
            if end > first:
                parts.append(Part(row, first - self.padding[row], end - first))
        goes_on = self.length is not None or (self.is_draft and begin > 0)
        return "decode" if goes_on else "prefill", parts

    def start(self, rows: int, keywords: Mapping[str, Any]) -> None:
        self.rows = rows
        self.running = list(range(rows))
        self.held = tokens_held(keywords)
        self.padding = [0] * rows
        mask = None if self.is_encoded else keywords.get("attention_mask")
        if mask is not None and getattr(mask, "ndim", 0) == 2 and len(mask) == rows:
            with unobserved():
                self.padding = (mask == 0).sum(dim=1).tolist()

    def sample(self, token_ids: Any, is_done: Any) -> list[Part]:
        """Gives the tokens that were made, from what the stopping criteria were asked and said."""
        rows, length = token_ids.shape[:2]
        if self.length is None:
            has_ids = self.prompt_shape is not None and not self.is_encoded
            # Several come at once where drafts were accepted.
            self.length = self.prompt_shape[1] if self.prompt_shape and has_ids else length - 1
            # Drafts are the other cause of more positions than ids, and they don't stay.
            self.beyond_ids = 0 if has_ids else self.held - self.length
        depths = range(self.length + self.beyond_ids, length + self.beyond_ids)
        self.length = length
        self.held = length + self.beyond_ids - 1

        makers = self.running
        if rows != self.rows:
            # A beam search asks about more candidates than it has beams, and keeps one a prompt.
            prompts = self.prompt_shape[0] if self.prompt_shape else 1
            makers = list(range(0, self.rows, max(1, self.rows // prompts)))
        elif rows > 1:
            with unobserved():
                done = is_done.tolist()
            self.running = [row for row in self.running if not done[row]]
        return [Part(row, depth - self.padding[row], 1) for row in makers for depth in depths]
