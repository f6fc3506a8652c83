"""The notebooks as a book: titles, links, the sidebar, saved outputs, and the commands that the pages show."""

import json
import re
import shlex
from fnmatch import fnmatch
from pathlib import Path

import pytest
import typer

from dam_nbdev.apps.cli import COMMANDS, EXAMPLES, build_app

ROOT = Path(__file__).resolve().parents[1]
NBS = ROOT / "nbs"
BOOK = {path: json.loads(path.read_bytes())["cells"] for path in NBS.rglob("*.ipynb") if ".ipynb_c" not in str(path)}


def prose(path):
    """A page's Markdown, written or computed."""
    if path not in BOOK:
        return path.read_text(encoding="utf-8")
    parts = [cell["source"] for cell in BOOK[path] if cell["cell_type"] == "markdown"]
    parts += [out.get("data", {}).get("text/markdown", "") for cell in BOOK[path] for out in cell.get("outputs", [])]
    return "\n\n".join(map("".join, parts))


PAGES = {path: prose(path) for path in (*BOOK, *ROOT.glob("*.md"))}


def test_every_notebook_opens_with_a_title_and_a_summary():
    assert [path for path in BOOK if not re.match(r"# \S.*\n\n> \S", "".join(BOOK[path][0]["source"]))] == []


def test_every_notebook_is_in_the_sidebar():
    patterns = re.findall(r"[\w/*]+\.ipynb|\w+/\*+", (NBS / "sidebar.yml").read_text())
    names = [path.relative_to(NBS).as_posix() for path in BOOK]
    assert [name for name in names if not any(fnmatch(name, pattern) for pattern in patterns)] == []
    assert [pattern for pattern in patterns if not any(fnmatch(name, pattern) for name in names)] == []


def test_links_lead_to_files():
    links = [
        (path, link) for path, text in PAGES.items() for link in re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", text)
    ]
    assert len(links) > 50
    assert [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []


def test_saved_outputs_hold_no_error_and_no_private_path():
    outputs = [(path, out) for path, cells in BOOK.items() for cell in cells for out in cell.get("outputs", [])]
    private = re.compile(r"(?<![\w/+])/(tmp|home|root|work|Users)/|Warning:")
    assert {path for path, out in outputs if out["output_type"] == "error" or private.search(json.dumps(out))} == set()


@pytest.mark.parametrize("path", sorted(NBS.glob("[01]*.ipynb")), ids=lambda path: path.stem)
def test_a_chapter_has_saved_figures(path):
    kinds = [kind for cell in BOOK[path] for out in cell.get("outputs", []) for kind in out.get("data", {})]
    assert sum(kind.startswith("image/") for kind in kinds) >= 3


def test_the_commands_in_the_pages_have_those_options():
    app = typer.main.get_command(build_app())
    start = rf"(?:^|`|&& )dam ({'|'.join(COMMANDS)}) ([^`|>\n]*)"
    shown = {(path.name, *found) for path, text in PAGES.items() for found in re.findall(start, text, re.MULTILINE)}
    assert len(shown) > 10
    for page, command, arguments in shown:
        known = {name for option in app.commands[command].params for name in (*option.opts, *option.secondary_opts)}
        used = {word.partition("=")[0] for word in shlex.split(arguments, comments=True) if re.match(r"--?[a-z]", word)}
        assert used <= known | {"--help"}, (page, command, arguments)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_examples_that_parse(command, run):
    status, printed, _ = run(command, "--help")
    assert status == 0
    for arguments in EXAMPLES[command]:
        assert f"dam {command} {arguments}\n" in printed
        typer.main.get_command(build_app()).commands[command].make_context(command, arguments.split())


def test_the_map_names_every_figure_table_and_algorithm_of_the_thesis():
    counts = {"Algorithm ": 4, "Table 3.": 2, "Table 5.": 3, "Table 6.": 1, "Table 7.": 2}
    counts |= {"Figure 3.": 19, "Figure 4.": 7, "Figure 5.": 6, "Figure 6.": 11, "Figure 7.": 12}
    named = re.findall(r"(?:Algorithm|Table|Figure) [\d.]*\d", PAGES[NBS / "guides" / "thesis_map.ipynb"])
    assert set(named) == {f"{kind}{number + 1}" for kind, count in counts.items() for number in range(count)}
