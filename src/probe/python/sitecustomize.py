"""Starts lmprof's hooks in a recorded Python, then runs the sitecustomize that this one hides.

Every interpreter under the command reads this file, so it keeps to what any version accepts.
"""

import os
import sys

if sys.version_info >= (3, 9):  # noqa: UP036
    __import__("_lmprof.imports").imports.start()

_folder = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]  # noqa: PTH100

_own = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
    sys.modules["sitecustomize"] = _own
