"""A phone for the tests: Debian's adbd with Android's shell, tools and rules, and a real adb.

That adbd is a shell without authentication on every interface and on vsock. So it is started only
by `Phone.boot`, in namespaces of its own, in a chroot, under `android_rules`, and for a limited
time. The adb server and each client join its network namespace, which has only a loopback.
"""

import errno
import os
import shlex
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

from cache import LMPROF_CACHE
from process_tree import children
from support import BUILD, FIXTURES, ROOT, SOURCES, run, wait_until, write_script, write_tree

SHELL_USER = 2000
PORT, SERVER_PORT = 5555, 5037
SERIAL = f"127.0.0.1:{PORT}"
DATA_BYTES = 96 << 20
TIME_LIMIT = ["timeout", "--signal=KILL", "600"]
# Without root, a user namespace gives the right to make the others.
IS_ROOT = os.geteuid() == 0


def words(*items):
    return [str(item) for item in items]


def unpacked_program(packages, name):
    """With its own loader, since a library path in the environment would reach adbd's shells."""
    libraries = ("lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu")
    path = [packages / folder for folder in (*libraries, f"{libraries[1]}/android")]
    return words(
        *(path[0] / "ld-linux-x86-64.so.2", "--library-path", ":".join(words(*path))),
        packages / "usr/lib/android-sdk/platform-tools" / name,
    )


def make_root(root, packages):
    """Fills the phone's root folder, and gives the paths of this machine that are bound into it.

    Those keep their paths, so a test's programs and models are on the phone too.
    """
    tools = root / "system/bin"
    for folder in (tools, *(root / name for name in ("data", "dev/pts", "proc", "sys", "tmp"))):
        folder.mkdir(parents=True)
    (root / "bin").symlink_to("system/bin")
    (tools / "sh").symlink_to(packages / "bin/mksh")
    for name in run(packages / "bin/toybox").stdout.split():
        (tools / name).symlink_to(packages / "bin/toybox")
    for script in (SOURCES / "phone/tools").iterdir():
        (tools / script.stem).symlink_to(script)
    write_tree(root, {"etc/passwd": f"shell:x:{SHELL_USER}:{SHELL_USER}::/:/system/bin/sh"})

    wanted = ["/usr", "/lib", "/lib64", ROOT, BUILD.resolve(), LMPROF_CACHE, packages]
    wanted += [sys.prefix, sys.base_prefix]
    folders = {Path(folder) for folder in wanted}
    bound = sorted(each for each in folders if folders.isdisjoint(each.parents))
    for folder in bound:
        (root / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
    devices = [Path("/dev", name) for name in ("null", "zero", "random", "urandom")]
    for device in devices:
        (root / device.relative_to("/")).touch()
    (root / "dev/ptmx").symlink_to("pts/ptmx")
    return [*bound, *devices]


class Phone:
    """`packages` has Debian's adb, adbd, mksh and toybox. All else is made in `folder`."""

    def __init__(self, folder, packages):
        self.folder, self.packages, self.adb = folder / "phone", packages, folder / "bin/adb"
        self.bound = make_root(self.folder / "root", packages)
        self.log = (self.folder / "log").open("w")
        self.host = self.system = None

    def start(self):
        """Starts the adb server in the namespaces that outlive a restart: the network and /data."""
        (self.folder / "storage").mkdir()
        adb = words(
            *("env", "-i", f"HOME={self.folder}", f"TMPDIR={self.folder}"),
            *("ADB_MDNS=0", "ADB_EMU=0", "ADB_USB=0", *unpacked_program(self.packages, "adb")),
        )
        script = f"""
            ip link set lo up
            [ ! -d /dev/bus/usb ] || mount -t tmpfs none /dev/bus/usb
            mount -t tmpfs -o size={DATA_BYTES} data storage
            mkdir -p storage/local/tmp storage/app storage/data storage/property storage/system
            chown -R {SHELL_USER if IS_ROOT else 0} storage
            echo ready
            exec {shlex.join([*TIME_LIMIT, *adb])} server nodaemon >&2
        """
        unshare = ["unshare", *([] if IS_ROOT else ["--map-root-user"]), "--net", "--mount"]
        self.host = self.spawn(*unshare, script=script)
        write_script(
            self.adb,
            # This adbd announces a service for streamed installs that only Android's build has.
            '[ "$1" != install ] || { shift; set -- install --no-streaming "$@"; }\n'
            # Given the server's address, a client never starts a server itself.
            f'exec {shlex.join([*self.beside(), *adb])} -L tcp:127.0.0.1:{SERVER_PORT} "$@"',
        )
        self.set_property("ro.build.version.sdk", 34)
        self.set_property("sys.user.0.ce_available", "true")
        self.await_port(SERVER_PORT, self.host)
        self.boot()

    def spawn(self, *unshare, script):
        """The script becomes the first process of a PID namespace, so that all ends with it."""
        process = subprocess.Popen(
            words(*unshare, "--pid", "--fork", "--kill-child", "sh", "-ec", script),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self.log,
            cwd=self.folder,
            start_new_session=True,
        )
        with process.stdout:
            assert process.stdout.readline() == b"ready\n", (self.folder / "log").read_text()
        return process

    def beside(self, *namespaces):
        """The words that run a program of this machine in the phone's network."""
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return words("nsenter", "--target", self.host.pid, *user, "--net", *namespaces)

    def await_port(self, port, server):
        def is_listening():
            assert server.poll() is None, (self.folder / "log").read_text()
            tables = Path(f"/proc/{self.host.pid}/net").glob("tcp*")
            rows = [row.split() for table in tables for row in table.read_text().splitlines()]
            return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)

        wait_until(is_listening)

    def boot(self):
        write_tree(self.folder, {"boot_id": uuid.uuid4()})
        become_shell = (
            ["chroot", f"--userspec={SHELL_USER}:{SHELL_USER}", "--groups=", "root"]
            if IS_ROOT
            else ["unshare", f"--map-user={SHELL_USER}", f"--map-group={SHELL_USER}", "--root=root"]
        )
        adbd = words(
            *(*TIME_LIMIT, *become_shell, "/usr/bin/env", "-i", "--default-signal"),
            *("PATH=/system/bin", "TMPDIR=/data/local/tmp", "LMPROF_SENSOR_ROOT=/data/sensors"),
            "LD_LIBRARY_PATH=/system/lib64",
            *(FIXTURES / "android_rules", *unpacked_program(self.packages, "adbd")),
        )
        script = f"""
            [ $$ = 1 ]
            [ "$(readlink /proc/self/ns/net)" != '{Path("/proc/self/ns/net").readlink()}' ]
            cd {shlex.quote(str(self.folder))}
            mount --bind -o ro root root
            for path in {shlex.join(words(*self.bound))}; do
                mount --bind -o ro "$path" "root$path"
            done
            mount --bind storage root/data
            mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts
            mount -t sysfs -o ro sysfs root/sys
            mount -t proc proc root/proc
            mount --bind -o ro boot_id root/proc/sys/kernel/random/boot_id
            echo ready
            umask 0
            exec {shlex.join(adbd)} >&2
        """
        self.system = self.spawn(
            *self.beside("--mount"), "unshare", "--mount", "--ipc", "--uts", script=script
        )
        self.await_port(PORT, self.system)
        self.plug_in()

    def use_bionic(self):
        """Gives the phone a stand-in for Android's loader and C library, and its tools that loader.

        Until then it looks like a Linux with glibc, on which this machine's engines run.
        """
        system = self.folder / "root/system"
        (system / "lib64").symlink_to(FIXTURES / "bionic")
        (system / "bin/linker64").symlink_to("/lib64/ld-linux-x86-64.so.2")
        for name in ("mksh", "toybox"):
            original = self.packages / "bin" / name
            links = [link for link in (system / "bin").iterdir() if link.readlink() == original]
            copy = shutil.copy(original, system / name)
            run("patchelf", "--set-interpreter", "/system/bin/linker64", copy)
            for link in links:
                link.unlink()
                link.symlink_to(f"/system/{name}")

    def plug_in(self, serial=SERIAL):
        run(self.adb, "connect", serial, timeout=120)
        run(self.adb, "-s", serial, "wait-for-device", timeout=120)

    def unplug(self):
        run(self.adb, "disconnect", timeout=120)

    def power_off(self):
        """Kills every process of the phone at once. /data is kept."""
        end_namespace(self.system)
        self.unplug()

    def close(self):
        for process in (self.system, self.host):
            if process is not None:
                end_namespace(process)
        self.log.close()

    def path(self, there):
        """Where this machine sees a path under /data."""
        storage = Path(f"/proc/{self.host.pid}/root{self.folder}/storage")
        return storage / Path(there).relative_to("/data")

    def shell(self, script, **options):
        return run(self.adb, "shell", "-T", script, timeout=120, **options)

    def set_property(self, name, value):
        write_tree(self.path("/data/property"), {name: value})

    def fill_storage(self, spare_bytes=0):
        """Takes a block at a time, since a recorder may be taking some too."""
        with self.path("/data/filler").open("ab", buffering=0) as file:
            while (status := os.statvfs(file.fileno())).f_bavail * status.f_frsize > spare_bytes:
                try:
                    file.write(bytes(status.f_frsize))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise


def end_namespace(unshare):
    """The kernel lets a PID namespace's first process end only after all others."""
    if unshare.poll() is None:
        for first in children(unshare.pid):
            os.kill(first, signal.SIGKILL)
    unshare.wait()
