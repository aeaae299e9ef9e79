"""step_loop.py ANSWERS TOKENS THREADS ENGINE ARGUMENT...

Under `lmprof record`, answers a prompt again and again. Prints the seconds of each step, and of the
recorder's CPU time and the wall clock at the end of each answer.
"""

import json
import os
import sys
import time
from pathlib import Path

from answers import ENGINES, settings, timed, timed_calls


def recorder_seconds() -> float:
    threads = Path(f"/proc/{os.getppid()}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def main() -> None:
    answers, settings.tokens, settings.threads = map(int, sys.argv[1:4])
    answer, originals = ENGINES[sys.argv[4]](*sys.argv[5:])
    if sys.argv[4] == "pytorch":
        model_class = originals[2][0]
        model_class.__call__ = timed(model_class.__call__, [])
    clocks = []
    for _ in range(answers):
        answer()
        clocks.append((recorder_seconds(), time.perf_counter()))
    print(json.dumps({"steps": timed_calls, "clocks": clocks}))


main()
