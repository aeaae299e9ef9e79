"""alternating_loop.py SWITCH_LIBRARY PAIRS TOKENS ENGINE ARGUMENT...

Under `lmprof record`, answers a prompt with the hooks in and out, in random order. Prints the
seconds that the decode calls of each unhooked answer took.
"""

import contextlib
import gc
import json
import random
import sys

from answers import ENGINES, settings, unhooked


def main() -> None:
    settings.switch_library, settings.tokens = sys.argv[1], int(sys.argv[3])
    answer, originals = ENGINES[sys.argv[4]](*sys.argv[5:])
    answer()
    bare = []
    for _ in range(int(sys.argv[2])):
        for is_hooked in random.sample([False, True], 2):
            gc.collect(0)
            with contextlib.nullcontext() if is_hooked else unhooked(originals):
                seconds = answer()
            if not is_hooked:
                bare.append(seconds)
    print(json.dumps(bare))


main()
