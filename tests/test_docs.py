"""The manual against the product: the guide's commands run, and all links, commands and reasons in it exist."""

import re
import shlex
import socket
import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from ivr.cli.main import app
from ivr.outcomes import Reason, Result
from ivr.settings import SETTINGS_FILE, load_settings

ROOT = Path(__file__).parents[1]
GUIDE = [ROOT / f"docs/guide/{name}.md" for name in ("install", "connect", "roll-out", "troubleshoot", "upgrade")]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("models/*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)

# These need an Asterisk, and tests/calls runs them with one. Here only their arguments are checked.
NEED_ASTERISK = (["demo"], ["user", "call"])
TYPED = {"account": "a long enough password\n", "user": "2580\n2580\n"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return [textwrap.dedent(text) for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def commands(page):
    return [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]


def ours(command):
    return Path(command[0]).name == "voicelatch"


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolve(words):
    """The command that the leading words name, and the remaining words."""
    command, words = typer.main.get_command(app), list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"no command {words[0]}"
        command = command.commands[words.pop(0)]
    return command, words


@contextmanager
def service(data):
    """`voicelatch serve`, as the unit starts it, but on free ports."""
    with ExitStack() as stack:
        agi, audio, web = (stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in "123")
    (data / SETTINGS_FILE).write_text(
        f'[pbx]\nagi = "127.0.0.1:{agi}"\naudio = "127.0.0.1:{audio}"\n[web]\nlisten = "127.0.0.1:{web}"\n'
    )
    command = [sys.executable, "-m", "ivr", "serve", "--data", data]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready for calls" in line for line in process.stdout)
            yield
        finally:
            process.terminate()


def test_the_guides_commands_work_in_order_on_a_new_site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOICELATCH_DATA", str(tmp_path))
    (tmp_path / "staff.csv").write_text(*blocks(ROOT / "docs/guide/roll-out.md", "csv"))
    with service(tmp_path):
        for page in GUIDE:
            for example in blocks(page, "toml"):
                # In front, since an example may begin with top-level keys.
                (tmp_path / SETTINGS_FILE).write_text(example + (tmp_path / SETTINGS_FILE).read_text())
                assert CliRunner().invoke(app, ["reload"]).exit_code == 0
            for _, *words in filter(ours, commands(page)):
                if any(words[: len(start)] == start for start in NEED_ASTERISK):
                    command, arguments = resolve(words)
                    command.make_context(command.name, arguments)
                    continue
                result = CliRunner().invoke(app, words, input=TYPED.get(words[0]), catch_exceptions=False)
                assert result.exit_code == 0, f"{page.name}: {words}\n{result.output}"

    assert set(load_settings(tmp_path / "restored").access_points) == {"support", "front-door"}
    restored = CliRunner().invoke(app, ["user", "list", "--data", "restored"]).stdout
    assert all(name in restored for name in ("Test User", "Alex Example", "Sam Sample"))
    assert "Kim Specimen" not in restored


def test_the_guides_other_commands_name_files_and_targets_that_exist():
    """They need root or install packages, so they are not run."""
    others = [command for page in GUIDE for command in commands(page) if not ours(command)]
    assert {command[0] for command in others} == {"make", "sudo", "cd", "export"}
    files = [word for command in others for word in command if word.startswith("docs/")]
    assert files
    assert all((ROOT / file).is_file() for file in files)
    assert all(f"\n{command[1]}:" in (ROOT / "Makefile").read_text() for command in others if command[0] == "make")


def test_the_guide_is_short():
    assert set(GUIDE) == set(ROOT.glob("docs/guide/*.md"))
    assert sum(len(page.read_text().split()) for page in GUIDE) < 5000


@every_page
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page != ROOT / "README.md" and f"({page.relative_to(ROOT)}" not in readme] == []


@every_page
def test_commands_and_options_that_are_mentioned_exist(page):
    for mention in re.findall(r"(?:^ *|`|\$\()voicelatch (?!=>)([^`#)\n]+)", page.read_text(), re.MULTILINE):
        command, arguments = resolve(mention.split())
        options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", " ".join(arguments))) <= options | {"--help"}, mention


def test_every_result_and_reason_is_explained():
    page = (ROOT / "docs/reference/results.md").read_text()
    assert [word for word in (*Result, *Reason) if f"`{word}`" not in page] == []


@every_page
def test_every_row_of_a_table_has_as_many_cells_as_its_heading(page):
    for table in re.findall(r"(?:^ *\|.*\n)+", prose(page), re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table
