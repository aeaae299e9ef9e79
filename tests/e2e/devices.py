"""Fixtures for `--on`: an OpenSSH server on loopback, and a phone behind a real adb."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from phone import Phone
from support import (
    LMPROF,
    end_group,
    environment,
    free_port,
    kernel_count,
    report,
    run,
    wait_until,
    write_script,
)


@dataclass
class Remote:
    url: str
    env: dict
    files: Path  # lmprof's folder on the device, as this machine sees it
    trace: Path
    scratch: Path  # a folder that the device may write to, by its path there
    phone: Phone | None = None
    started: list = field(default_factory=list)

    def seen_here(self, path):
        return self.phone.path(path) if self.phone else path

    def beside(self):
        """The words before an lmprof that connects to the ports that it has forwarded."""
        return self.phone.beside() if self.phone else []

    def command(self, *words):
        return [
            str(word) for word in (LMPROF, "record", "-o", self.trace, "--on", self.url, *words)
        ]

    def record(self, *words, **options):
        return run(*self.command(*words), env=self.env, **options)

    def start(self, *words, **options):
        """As a shell does: in a process group of its own, to which the terminal sends Ctrl-C."""
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        process = subprocess.Popen(
            self.command(*words),
            env=self.env,
            text=True,
            errors="surrogateescape",
            start_new_session=True,
            **streams,
            **options,
        )
        self.started.append(process)
        return process

    def await_kernels(self, count, folder=None):
        """Waits until the trace that is growing on the device has so many."""
        traces = wait_until(lambda: list((folder or self.files).glob("**/trace")))
        wait_until(lambda: kernel_count(report(traces[0])) == count)

    def fetch(self, message, before="", **options):
        """Runs the command that a message gives."""
        line = message.split("Fetch it with:\n")[1].splitlines()[0]
        return run("sh", "-c", before + line, env=self.env, cwd=self.trace.parent, **options)

    def runs(self):
        return list(self.files.glob("runs/*"))

    def end_what_is_left(self):
        """A device's recorder is made to outlive its connection, so it outlives a failed test."""
        for process in self.started:
            end_group(process)
        if self.phone:
            return  # its processes end with it, and their ids are not this machine's
        for file in self.trace.parent.glob("**/lmprof/**/pid"):
            with contextlib.suppress(OSError):
                pid = int(file.read_text())
                if str(file) in Path(f"/proc/{pid}/cmdline").read_text():
                    os.killpg(os.getpgid(pid), signal.SIGKILL)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def ssh(tmp_path):
    for name in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name)
    port = free_port()
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\nUsePAM yes\n"
        f"SetEnv HOME={tmp_path}/home\n"
    )
    (tmp_path / "home").mkdir()
    options = f"-i {tmp_path}/user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    write_script(
        tmp_path / "bin/ssh", f'exec {shutil.which("ssh")} -F none -o LogLevel=error {options} "$@"'
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = subprocess.Popen(
        ["timeout", "300", "/usr/sbin/sshd", "-D", "-f", tmp_path / "sshd_config"]
    )
    wait_until(lambda: is_listening(port), 20)
    env = environment(PATH=f"{tmp_path}/bin:{os.environ['PATH']}", XDG_DATA_HOME=tmp_path / "data")
    files = tmp_path / "home/.cache/lmprof"
    device = Remote(f"ssh://127.0.0.1:{port}", env, files, tmp_path / "run.lmtrace", tmp_path)
    yield device
    device.end_what_is_left()
    server.terminate()
    server.wait()


@pytest.fixture
def adb(tmp_path, adb_packages):
    # Its `adb` lands in the same folder as the other fixture's `ssh`, so either `env` has both.
    with contextlib.closing(Phone(tmp_path, adb_packages)) as phone:
        phone.start()
        path = f"{phone.adb.parent}:{os.environ['PATH']}"
        env = environment(PATH=path, XDG_DATA_HOME=tmp_path / "data")
        scratch = Path("/data/local/tmp")
        files = phone.path(scratch / "lmprof")
        device = Remote("adb://", env, files, tmp_path / "run.lmtrace", scratch, phone)
        yield device
        device.end_what_is_left()


@pytest.fixture(params=["ssh", "adb"])
def remote(request):
    return request.getfixturevalue(request.param)
