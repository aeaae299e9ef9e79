"""Loads that make llama-server slow. A benchmark imports this too, so it stands alone."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ollama_server import OPENER, PATIENCE_SECONDS

# The server refuses to return the broken UTF-8 that these would make.
BYTE_TOKENS = [[token, False] for token in range(259)]


def words(count: int, first: int = 300) -> list[int]:
    """Tokens of the generated vocabularies, in an order that doesn't repeat."""
    return [first + (place * place + place // 7) % 601 for place in range(count)]


class LlamaServer:
    def __init__(self, port: int) -> None:
        self.port = port

    def stream(self, prompt: str | list[int], count: int) -> Iterator[float]:
        """Gives the seconds since the request was sent, at each token."""
        prompt = prompt if isinstance(prompt, str) else [1, *prompt]
        body = {"prompt": prompt, "n_predict": count, "stream": True, "ignore_eos": True}
        data = json.dumps({**body, "logit_bias": BYTE_TOKENS}).encode()
        sent = time.monotonic()
        with OPENER.open(
            f"http://127.0.0.1:{self.port}/completion", data, PATIENCE_SECONDS
        ) as lines:
            yield from (time.monotonic() - sent for line in lines if line.startswith(b"data:"))

    def ask(self, prompt: str | list[int], count: int) -> list[float]:
        return list(self.stream(prompt, count))

    def ask_at_once(self, requests: int, count: int) -> list[list[float]]:
        """The prompts are text, since an arrival is seen when it is tokenized."""
        prompts = [chr(ord("a") + n) * (3 + n) for n in range(requests)]
        with ThreadPoolExecutor(requests) as pool:
            return list(pool.map(lambda prompt: self.ask(prompt, count), prompts))

    def interrupt_an_answer(self, count: int, prompt_tokens: int) -> list[float]:
        """Sends a long prompt once the answer has begun. Gives the answer's times."""
        answer = self.stream(words(3), count)
        first = next(answer)
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(self.ask, words(prompt_tokens, 310), 1)
            times = [first, *answer]
            other.result()
        return times


@contextlib.contextmanager
def llama_server(command: Sequence[Any]) -> Iterator[LlamaServer]:
    """Adds the address to a command that ends in the server's flags, and stops it with Ctrl-C."""
    with socket.socket() as reservation:
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            reservation.setsockopt(socket.SOL_SOCKET, option, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        line = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            line, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        ) as process:
            try:
                while not is_ready(port):
                    if process.poll() is not None:
                        raise RuntimeError("llama-server did not start")
                    time.sleep(0.05)
                yield LlamaServer(port)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)


def is_ready(port: int) -> bool:
    try:
        OPENER.open(f"http://127.0.0.1:{port}/health", timeout=PATIENCE_SECONDS).close()
    except OSError:
        return False
    return True
