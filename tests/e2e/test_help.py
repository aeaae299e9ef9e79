"""The help, the man page and the completions, and that the manual agrees with them."""

import os
import re
import select
import shutil
import subprocess
import time

import pytest
from conftest import missing
from support import BUILD, LMPROF, ROOT, run, write_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHARE = BUILD / "share"


@pytest.fixture(scope="module")
def helps():
    overview = run(LMPROF, "--help").stdout
    names = re.findall(r"^  (\w+)  ", overview, re.M)
    assert {"record", "predict", "manual"} <= set(names)
    return {name: run(LMPROF, name, "--help").stdout for name in names}


def flags_in(help_text):
    headings = re.findall(r"^  (-\S+(?: --\S+)?)", help_text, re.M)
    return set(re.findall(r"-[\w-]+", " ".join(headings)))


def test_the_version_is_the_projects():
    version = re.search(r"project\(lmprof VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert run(LMPROF, "--version").stdout == f"lmprof {version}\n"


def test_every_command_has_an_example_and_fits_a_terminal(helps):
    for name, text in helps.items():
        flags, examples = text.split("\nExamples:\n")
        assert f"lmprof {name}" in examples
        assert max(map(len, flags.splitlines())) <= 80, name
        assert run(LMPROF, "help", name).stdout == run(LMPROF, "--", name, "-h").stdout == text


def test_no_command_or_an_unknown_one_is_bad_usage():
    bare, unknown = run(LMPROF, check=False), run(LMPROF, "llama-bench", "-m", "x", check=False)
    assert (bare.returncode, bare.stderr) == (2, run(LMPROF, "help").stdout)
    assert unknown.returncode == 2
    assert "`llama-bench`" in unknown.stderr
    assert "lmprof record -- " in unknown.stderr


def test_the_manual_and_the_examples_use_only_flags_that_exist(helps):
    checked = 0
    for text in [*(page.read_text() for page in PAGES), *helps.values()]:
        for name, words in re.findall(rf"lmprof +({'|'.join(helps)}) ([^\n`#&]*)", text):
            own = re.sub(r"""'.*?'|".*?"|(^|[ [])(--|\|) .*""", "", words)
            used = set(re.findall(r"(?:^|(?<=[ [|]))--?[a-z][\w-]*", own))
            assert used <= flags_in(helps[name]) | {"--help"}, f"lmprof {name} {words}"
            checked += len(used)
    assert checked > 50


def test_the_manual_has_every_flag(helps):
    named = set(re.findall(r"-[\w-]+", " ".join(page.read_text() for page in PAGES)))
    assert set().union(*map(flags_in, helps.values())) - named == set()


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    reached = set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
            if page.name == "README.md":
                reached.add(target)
    assert set(PAGES[1:]) <= reached


def test_the_man_page_is_well_formed_and_has_every_flag_and_example(helps):
    if not shutil.which("mandoc"):
        missing("mandoc")
    page = SHARE / "man/man1/lmprof.1"
    # It has no date, so that two builds are the same.
    [warning] = run("mandoc", "-Tlint", "-Wwarning", page, check=False).stdout.splitlines()
    assert "missing date" in warning
    shown = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=200", page).stdout)
    for text in helps.values():
        examples = re.findall(r"^  ([^#\s].*)", text.split("Examples:")[1], re.M)
        assert all(item in shown for item in [*flags_in(text), *examples])


SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source '{SHARE}/bash-completion/completions/lmprof'"),
    "zsh": (
        ["zsh", "-fi"],
        f"fpath=('{SHARE}/zsh/site-functions' $fpath); autoload compinit; compinit -uD",
    ),
    "fish": (["fish", "-iP"], f"source '{SHARE}/fish/vendor_completions.d/lmprof.fish'"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completions_in_a_real_shell(shell, tmp_path):
    if not shutil.which(shell):
        missing(shell)
    got = tmp_path / "got"
    write_script(tmp_path / "bin/lmprof", f'echo "$*" >{got}.part && mv {got}.part {got}')
    write_script(tmp_path / "bin/some-engine", "")
    (tmp_path / "first.lmtrace").touch()
    terminal, its_end = os.openpty()
    command, loading = SHELLS[shell]
    process = subprocess.Popen(
        ["setsid", "--ctty", *command],
        **dict.fromkeys(["stdin", "stdout", "stderr"], its_end),
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm"},
    )

    def arguments_after(keys):
        os.write(terminal, keys.encode() + b"\r")
        screen, deadline = b"", time.monotonic() + 60
        while not got.exists():
            assert time.monotonic() < deadline, screen
            if select.select([terminal], [], [], 0.05)[0]:
                screen += os.read(terminal, 65536)
        arguments = got.read_text().strip()
        got.unlink()
        return arguments

    try:
        assert arguments_after(f"{loading}; lmprof ready") == "ready"
        for typed, completed in [
            ("rep\t", "report"),
            ("report fir\t--seg\t", "report first.lmtrace --segment"),
            ("report --by lay\t", "report --by layer"),
            ("report --by=lay\t", "report --by=layer"),
            ("report --phase fir\t", "report --phase fir"),
            ("export --to perf\t-o fir\t", "export --to perfetto -o first.lmtrace"),
            (
                "record --level ph\t-- some-en\tfir\t",
                "record --level phase -- some-engine first.lmtrace",
            ),
            ("record -- some-engine --lev\t", "record -- some-engine --lev"),
            ("completions fi\t", "completions fish"),
        ]:
            assert arguments_after(f"lmprof {typed}").rstrip("=") == completed
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(its_end)
