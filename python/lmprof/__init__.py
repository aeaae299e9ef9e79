"""Markers for programs that lmprof records, and its traces as tables. See docs/tasks/python.md."""

from lmprof._markers import Phase, Range, counter, is_recording, phase, range
from lmprof._trace import Table, Trace, TraceError, load

__all__ = [
    "Phase",
    "Range",
    "Table",
    "Trace",
    "TraceError",
    "counter",
    "is_recording",
    "load",
    "phase",
    "range",
]
