"""Runs `ollama serve` on loopback. Its benchmark imports this too, so it stands alone."""

import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUNNERS = ("llama.cpp", "Go")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PATIENCE_SECONDS = 120


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    environment: dict[str, str]  # with which ollama's other commands reach it

    def call(self, path: str, body: object = None) -> Any:
        data = json.dumps(body).encode() if body else None
        url = f"http://{self.environment['OLLAMA_HOST']}/api/{path}"
        with OPENER.open(url, data, PATIENCE_SECONDS) as response:
            return json.load(response)

    def generate(self, model: str, prompt: str, **options: object) -> Any:
        body = {"model": model, "prompt": prompt, "raw": True, "stream": False, "options": options}
        return self.call("generate", body)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.call("version")
                return
            time.sleep(0.05)
        raise RuntimeError("ollama did not start")

    def stop(self, number: signal.Signals = signal.SIGINT) -> None:
        """Ctrl-C goes to the whole job, and a service manager's SIGTERM to lmprof alone."""
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        if (status := self.process.wait(timeout=60)) != 0:
            raise RuntimeError(f"ollama ended with status {status}")


def end_with_the_parent() -> None:
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGTERM)


@contextlib.contextmanager
def running(
    command: Sequence[object],
    home: Path,
    runner: str = "llama.cpp",
    *,
    quiet: bool = False,
    **variables: str,
) -> Iterator[Server]:
    """One that was not stopped by the end is killed."""
    # Bound but not listening, it keeps the port from other tests and is no obstacle to ollama.
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    port = reservation.getsockname()[1]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NEW_ENGINE": str(int(runner == "Go")),
        "OLLAMA_NUM_PARALLEL": "1",
        **variables,
    }
    output = subprocess.DEVNULL if quiet else None
    process = subprocess.Popen(
        [str(word) for word in command],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=end_with_the_parent,
    )
    try:
        server = Server(process, environment)
        server.wait_until_ready()
        yield server
    finally:
        reservation.close()
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
