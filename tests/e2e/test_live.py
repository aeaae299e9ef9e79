"""`record --live` at a shell in tmux, judged by what tmux shows."""

import itertools
import os
import re
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from conftest import missing
from support import LMPROF, report, run, toy, wait_until, write_tree

ROWS, COLUMNS, PANEL_ROWS = 24, 80, 5
ZONE = "sys/class/thermal/thermal_zone0"
# `gate NAME` holds a script until the test opens it, or is gone.
GATE = "gate() { for _ in $(seq 2400); do [ -e $1 ] && return; sleep 0.05; done; exit 99; }"


class Terminal:
    def __init__(self, socket, folder):
        self.socket, self.folder = socket, folder
        self.temperatures = itertools.count(41)
        write_tree(folder, {f"{ZONE}/type": "cpu", f"{ZONE}/temp": 40_000})

    def tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words, **options).stdout

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def record(self, script, *words, before="", after=""):
        (self.folder / "script").write_text(f"{GATE}\n{script}\n")
        command = [LMPROF, "record", "--live", "-o", "run.lmtrace", "--", "sh", "script", *words]
        (self.folder / "record").write_text(f"{before} exec {shlex.join(map(str, command))}")
        self.type(f"sh record {after}", "Enter")

    def open(self, gate):
        (self.folder / gate).touch()

    def screen(self, *options):
        return [line.rstrip() for line in self.tmux("capture-pane", "-p", *options).splitlines()]

    def history(self):
        """All that was ever shown and not erased, with wrapped lines joined."""
        return "\n".join(self.screen("-J", "-S", "-"))

    def scrolling_rows(self):
        return int(self.tmux("display", "-p", "#{scroll_region_lower}")) + 1

    def await_text(self, pattern):
        return wait_until(lambda: re.search(pattern, self.history(), re.MULTILINE), 60)

    def await_panel(self, pattern=""):
        def panel():
            text = "\n".join(self.screen()[-PANEL_ROWS:])
            return re.match("(──|--) lmprof", text) and re.search(pattern, text) and text

        return wait_until(panel, 60)

    def repaint(self):
        """Returns once the panel has been painted anew."""
        celsius = next(self.temperatures)
        write_tree(self.folder, {"next": celsius * 1000})
        (self.folder / "next").replace(self.folder / ZONE / "temp")
        self.await_panel(f"cpu {celsius} C")

    def assert_restored(self, code, rows=ROWS):
        self.await_text(r"\$\s*\Z")
        self.type("echo status $?", "Enter")
        assert int(self.await_text(r"^status (\d+)\n\$\s*\Z")[1]) == code
        assert self.scrolling_rows() == rows
        assert not re.search("(──|--) lmprof|^top ops  ", self.history(), re.MULTILINE)


@pytest.fixture
def terminal(tmp_path):
    if not shutil.which("tmux"):
        missing("tmux")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as sockets:
        terminal = Terminal(Path(sockets) / "tmux", tmp_path)
        shell = ["env", "-u", "NO_COLOR", "PS1=$ ", "LC_ALL=C.UTF-8", "TMOUT=300", "HISTFILE="]
        shell += [f"LMPROF_SENSOR_ROOT={tmp_path}", "bash", "--norc", "--noprofile"]
        terminal.tmux("new-session", "-d", "-x", COLUMNS, "-y", ROWS, "-c", tmp_path, *shell)
        try:
            terminal.await_text(r"^\$")
            yield terminal
            print(terminal.history())  # shown if the test failed
        finally:
            terminal.tmux("kill-server")


def numbers(first, last):
    return "".join(f"\n{number}" for number in range(first, last + 1)) + "\n"


def test_the_panel_gives_the_reports_numbers(terminal, generate):
    terminal.record('"$@" > /dev/null 2>&1; gate end', *generate(20))
    panel = terminal.await_panel("idle .* 20 generated")
    assert terminal.scrolling_rows() == ROWS - PANEL_ROWS
    assert re.search(r"\x1b\[[\d;]*36m", "".join(terminal.screen("-e")))
    terminal.open("end")
    terminal.assert_restored(0)

    trace = terminal.folder / "run.lmtrace"
    result = report(trace)
    assert "lmprof: tiny.gguf" in panel
    for pattern, expected in [
        (r"([\d.]+) tokens/s", result["generated_per_second"]),
        (r"first token ([\d.]+) ms", result["first_token"]["p50_ms"]),
    ]:
        assert float(re.search(pattern, panel)[1]) == pytest.approx(expected, rel=0.01)
    assert "█" in re.search("latency +([▁-█]{19}) ", panel)[1]
    top = report(trace, "--by", "op", "--phase", "decode")["rows"][0]
    assert f"decode: {top['op']} {top['percent']:.1f}%" in panel
    assert "cpu 40 C" in panel


def test_the_phase_is_shown_while_it_runs_and_an_earlier_trace_is_not(terminal, generate, record):
    record(toy("run=1"))
    terminal.record('gate begin; exec "$@" > /dev/null 2>&1', *generate(-1))
    terminal.repaint()
    assert re.search("waiting +-\nlatency +-\ntop ops +-\n", terminal.await_panel())
    terminal.open("begin")
    terminal.await_panel(r"\ndecode +[\d.]+ tokens/s")


def test_output_that_stops_anywhere_stays_intact(terminal):
    full_line = "x" * COLUMNS
    pieces = [
        "half a",
        rf" line\n{full_line}",
        r"y \342\202",
        r"\254 \033[3",
        "1mred",
        r"der\033[m",
    ]
    steps = [f"printf '{piece}'; : > at{n}; gate go{n}" for n, piece in enumerate(pieces)]
    terminal.record("; ".join(["seq 100", *steps, "echo; seq 101 200 >&2; gate end"]))
    for step in range(len(pieces)):
        wait_until((terminal.folder / f"at{step}").exists)
        terminal.repaint()
        if step == 4:
            terminal.await_text("€ red$")
        terminal.open(f"go{step}")
    terminal.await_text("^200$")
    assert "\x1b[31mredder" in "".join(terminal.screen("-e", "-S", "-"))
    terminal.open("end")
    terminal.assert_restored(0)
    expected = f"{numbers(1, 100)}half a line\n{full_line}y € redder{numbers(101, 200)}"
    assert expected in terminal.history()


def test_input_and_redirected_output_are_the_commands(terminal):
    script = r'read -r line; printf "%s\r\n\377" "$line"; [ -t 2 ] && ls /proc/self/fd; exit 7'
    terminal.record(script, after="> out")
    terminal.await_panel()
    terminal.type("typed words", "Enter")
    terminal.await_text("No engine")
    terminal.assert_restored(7)
    assert (terminal.folder / "out").read_bytes() == b"typed words\r\n\xff0\n1\n2\n3\n"


@pytest.mark.parametrize(("ending", "code"), [("crash", 139), ("C-c", 130)])
def test_the_terminal_is_restored_after_a_bad_end(terminal, ending, code):
    terminal.record('seq 50; exec "$@"', *toy("run=1", "await=end", "crash"))
    terminal.await_panel("graph: ADD")
    if ending == "crash":
        terminal.open("end")
    else:
        terminal.type(ending)
    terminal.assert_restored(code)
    assert numbers(1, 50) in terminal.history()


def test_ctrl_z_gives_the_terminal_back_until_fg(terminal):
    terminal.record("seq 50; gate more; seq 51 60; gate end")
    terminal.await_panel()
    terminal.type("C-z")
    terminal.assert_restored(128 + signal.SIGTSTP)
    terminal.type("bg", "Enter")
    terminal.await_text("record +&")
    terminal.open("more")
    terminal.await_text("^60$")
    assert terminal.scrolling_rows() == ROWS
    terminal.type("fg", "Enter")
    terminal.repaint()
    terminal.open("end")
    terminal.assert_restored(0)


def test_the_panel_follows_a_resize(terminal):
    sizes = [(100, 40), (50, 15), (50, 6), (90, 30)]
    steps = [f"gate go{n}; seq {n}01 {n}50; stty size <&2 > size{n}" for n in range(1, 5)]
    terminal.record("; ".join([*steps, "gate end"]))
    terminal.await_panel()
    for step, (columns, rows) in enumerate(sizes, 1):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        room = rows - PANEL_ROWS if rows > 6 else rows
        if room < rows:
            terminal.await_panel(f"^.{{{columns}}}\n")
            terminal.repaint()
        else:
            wait_until(lambda: "sensors  " not in terminal.history())
        assert terminal.scrolling_rows() == room
        terminal.open(f"go{step}")
        terminal.await_text(f"^{step}50$")
        size = terminal.folder / f"size{step}"
        assert wait_until(lambda s=size: s.exists() and s.read_text()) == f"{room} {columns}\n"
    terminal.open("end")
    terminal.assert_restored(0, rows=30)
    shown = re.findall(r"^\d+$", terminal.history(), re.MULTILINE)
    assert shown == [str(100 * step + n) for step in range(1, 5) for n in range(1, 51)]


def test_a_process_that_outlives_lmprof_can_still_print(terminal):
    terminal.record("(gate late; echo still here) & gate end")
    terminal.await_panel()
    terminal.open("end")
    terminal.assert_restored(0)
    terminal.open("late")
    terminal.await_text("still here")


def test_the_terminal_is_restored_when_lmprof_is_killed(terminal):
    terminal.record("gate late; echo still here", before="echo $$ > pid;")
    terminal.await_panel()
    os.kill(int((terminal.folder / "pid").read_text()), signal.SIGKILL)
    wait_until(lambda: terminal.scrolling_rows() == ROWS)
    terminal.assert_restored(128 + signal.SIGKILL)
    terminal.open("late")
    terminal.await_text("still here")


def test_names_stay_text_and_no_color_holds(terminal, generate):
    (terminal.folder / ZONE / "type").write_bytes(b"a\x1b[31m\xc2\x9b\xffz")
    command = generate(4)
    (model,) = [word for word in command if str(word).endswith(".gguf")]
    shutil.copy(model, awkward := terminal.folder / "m\x1b[2J.gguf")
    command[command.index(model)] = awkward
    terminal.record('"$@" > /dev/null 2>&1; gate end', *command, before="NO_COLOR=1 LC_ALL=C")
    panel = terminal.await_panel("4 generated")
    assert panel.isascii()
    assert "m?[2J.gguf" in panel
    assert "a?[31m???z 40 C" in panel
    assert "\x1b" not in "".join(terminal.screen("-e"))


def test_a_command_that_cannot_start_gets_its_message(terminal):
    terminal.type(f"{shlex.quote(str(LMPROF))} record --live -- no-such-program", "Enter")
    terminal.await_text("no-such-program: command not found")
    terminal.assert_restored(127)


def test_without_a_terminal_it_says_so_once(tmp_path):
    process = run(LMPROF, "record", "--live", "--", *toy("run=1", "say=hi"), cwd=tmp_path)
    assert process.stdout == "hi\ndone with 0 wrappers\n"
    assert process.stderr.count("--live shows nothing") == 1
    assert "\x1b" not in process.stderr


def test_the_panel_follows_a_phone(terminal, adb, generate):
    script = '"$@" > /dev/null 2>&1; echo generated; exec sleep 600'
    command = adb.command("--live", "--", "sh", "-c", script, "sh", *generate(20))
    path = shlex.quote(adb.env["PATH"])
    (terminal.folder / "record").write_text(f"PATH={path} exec {shlex.join(command)}")
    terminal.type("sh record", "Enter")
    terminal.await_text("^generated$")
    assert "lmprof: tiny.gguf" in terminal.await_panel("idle .* 20 generated")
    terminal.type("C-c")
    terminal.assert_restored(130)
    assert report(adb.trace)["phases"]["decode"]["tokens"] == 19


@pytest.mark.parametrize("flags", [["--live"], ["--metrics", "0"], ["--otlp", "unused"]])
def test_several_devices_are_refused(tmp_path, flags):
    # With no PATH there is no adb, so nothing could be reached if this guard failed.
    command = [LMPROF, "record", *flags, "--on", "adb://a", "--on", "adb://b", "--", "true"]
    process = run(*command, check=False, cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert process.returncode == 125
    assert f"{flags[0]} takes one device" in process.stderr
