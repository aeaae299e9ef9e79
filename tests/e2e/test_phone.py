"""The tests' phone keeps to the rules that the other tests count on."""

import signal
import sys

from phone import SHELL_USER
from support import FIXTURES

REFUSALS = """
import ctypes, errno, os, socket
def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
memory = os.memfd_create("test")
os.ftruncate(memory, 10)
print(error_of(os.fchmod, memory, 0o600), error_of(open, f"/proc/self/fd/{memory}"))
print(error_of(socket.socket, socket.AF_VSOCK), error_of(open, "/tmp/file", "w"))
print(os.getuid(), flush=True)
ctypes.CDLL(None).shmdt(None)
"""


def test_the_phone_refuses_what_android_refuses(adb):
    killed = 128 + signal.SIGSYS
    process = adb.phone.shell(f"{sys.executable} -; exit $?", input=REFUSALS, check=False)
    assert process.stdout == f"EACCES EACCES\nEAFNOSUPPORT EROFS\n{SHELL_USER}\n"
    assert process.returncode == killed
    # A static glibc makes calls that Bionic doesn't, from below 4 GiB.
    assert adb.phone.shell(f"{FIXTURES}/static_program; exit $?", check=False).returncode == killed


def test_the_phone_has_androids_shell_and_tools(adb):
    shell, tools = adb.phone.shell("echo $KSH_VERSION; cat --version").stdout.splitlines()
    assert ("MIRBSD KSH" in shell, "toybox" in tools) == (True, True)
    assert adb.phone.shell("command -v bash", check=False).stdout == ""
