"""Counts the tokens in the arguments of a function that amdsharktank exported.

prefill_bs<N>(tokens, [start_positions,] seq_lens, seq_block_ids, *cache)
decode_bs<N>(tokens, seq_lens, start_positions, seq_block_ids, *cache)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _lmprof.probe import Part


class Batches:
    """Rows move as sequences finish, so a sequence is known by its first page of the cache."""

    def __init__(self) -> None:
        # Sequence numbers, by first page and count of earlier rows with it (a shared prefix).
        self.numbers: dict[tuple[int, int], int] = {}

    def parts_of(self, phase: str, arguments: Sequence[Any]) -> list[Part]:
        """Raises ValueError where the arguments are of another kind."""
        ranks = [len(getattr(each, "shape", ())) for each in arguments[:4]]
        if ranks == [2, 1, 1, 2]:
            tokens, first, second, pages = arguments[:4]
            lengths, starts = (first, second) if phase == "decode" else (second, first)
            starts = integers_in(starts)
        elif ranks[:3] == [2, 1, 2] and phase == "prefill":
            tokens, lengths, pages = arguments[:3]
            starts = [0] * tokens.shape[0]
        else:
            raise ValueError("its arguments are not those of an amdsharktank export")
        rows, width = tokens.shape
        lengths, first_pages = integers_in(lengths), integers_in(pages, first_column=True)
        if not rows == len(lengths) == len(starts) == len(first_pages):
            raise ValueError("its arguments differ in their number of rows")

        parts = []
        sharing: dict[int, int] = {}
        for length, start, page in zip(lengths, starts, first_pages):
            # A spare row has a length of 0 or 1, and no page. No decode has so short a sequence.
            if length <= 0 or (length == 1 and (phase == "decode" or page == 0)):
                continue
            if phase == "decode":
                count = width
            elif 0 <= length - start <= width:
                count = length - start
            else:
                raise ValueError("a sequence's length doesn't fit its tokens")
            sharing[page] = sharing.get(page, -1) + 1
            number = self.numbers.setdefault((page, sharing[page]), len(self.numbers))
            if count > 0:
                parts.append(Part(number, start, count))
        return parts


def integers_in(array: Any, *, first_column: bool = False) -> list[int]:
    if hasattr(array, "_buffer_view"):
        # A DeviceArray remembers that it was read, which the program could notice.
        array = type(array)(array._device, array._buffer_view).to_host()
    if array.dtype.kind not in "iu":
        raise ValueError("its lengths or pages are not integers")
    values: list[int] = (array[:, 0] if first_column else array).tolist()
    return values
