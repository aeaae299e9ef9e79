"""Fixtures for `--on`: an OpenSSH server on loopback, and a stand-in for adb."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support import (
    LMPROF,
    SOURCES,
    end_group,
    environment,
    free_port,
    run,
    toy,
    wait_until,
    write_script,
)


@dataclass
class Remote:
    url: str
    env: dict
    files: Path  # lmprof's folder on the device
    trace: Path
    started: list = field(default_factory=list)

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
            start_new_session=True,
            **streams,
            **options,
        )
        self.started.append(process)
        return process

    def end_what_is_left(self):
        """A device's recorder is made to outlive its connection, so it outlives a failed test."""
        for process in self.started:
            end_group(process)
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
    device = Remote(
        f"ssh://127.0.0.1:{port}", env, tmp_path / "home/.cache/lmprof", tmp_path / "run.lmtrace"
    )
    yield device
    device.end_what_is_left()
    server.terminate()
    server.wait()


@pytest.fixture
def adb(tmp_path):
    phone = tmp_path / "phone"
    for folder in ("tmp", "apks", "apps/com.example.release"):
        (phone / folder).mkdir(parents=True)
    (phone / "devices").write_text("pixel device\n")
    app = " ".join(str(word) for word in toy("run=7", "nap=30000")).replace(
        " open=", " agent=$PWD open="
    )
    tools = {
        "run-as": "case $1 in *release) "
        'echo "run-as: package not debuggable: $1" >&2; exit 1;; esac\n'
        'cd "$FAKE_PHONE/apps/$1" 2> /dev/null || '
        '{ echo "run-as: unknown package: $1" >&2; exit 1; }\nshift; exec "$@"',
        "cmd": 'for last; do :; done; echo "priority=0 match=0x108000"; echo "$last/.Main"',
        "pm": 'for apk in "$FAKE_PHONE"/apks/*; do echo "package:$apk=${apk##*/}"; done',
        "am": f'[ "$1" = start ] || exit 0\ncd "$FAKE_PHONE/apps/${{3%/*}}"\n'
        f'{app} > "$FAKE_PHONE/app.log" 2>&1 < /dev/null 3>&- &\n'
        'echo $! > "$FAKE_PHONE/app.pid"',
    }
    for name, script in tools.items():
        write_script(phone / "bin" / name, script)
    write_script(tmp_path / "bin/adb", f'exec {SOURCES}/fake_adb.sh "$@"')
    env = environment(
        PATH=f"{tmp_path}/bin:{os.environ['PATH']}",
        FAKE_PHONE=phone,
        XDG_DATA_HOME=tmp_path / "data",
    )
    device = Remote("adb://", env, phone / "tmp/lmprof", tmp_path / "run.lmtrace")
    yield device
    device.end_what_is_left()
    if (phone / "app.pid").exists():
        run("kill", (phone / "app.pid").read_text().strip(), check=False)


@pytest.fixture(params=["ssh", "adb"])
def remote(request):
    return request.getfixturevalue(request.param)
