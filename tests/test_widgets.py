"""Each chapter's widget, in JupyterLab in Chromium: it draws, and draws something else when a slider moves.

`nbdev_test` runs the chapters in full. Here only the statements that a widget depends on are run.
"""

import ast
import json
import re
from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
NBS = Path(__file__).resolve().parents[1] / "nbs"
CHANGING = {"append", "enroll", "extend", "fit", "update"}  # methods that change their object


def names(node, *contexts):
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, contexts)}


def reads(node):
    """The names that a statement takes from those before it."""
    if isinstance(node, ast.Name):
        return names(node, ast.Load)
    found = set().union(*map(reads, ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        local = names(node, ast.Store) | {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
        return found - local | names(node.args, ast.Load)
    return found - set().union(*(names(loop.target, ast.Store) for loop in getattr(node, "generators", [])))


def writes(node):
    """The names that a statement sets, or whose objects it changes."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        return names(node.value, ast.Load)
    if isinstance(node, ast.Attribute) and node.attr in CHANGING:
        return names(node.value, ast.Load)
    if isinstance(node, ast.Name | ast.comprehension):
        return names(node, ast.Store) if isinstance(node, ast.Name) else set()
    return set().union(*map(writes, ast.iter_child_nodes(node)))


def widget_scripts(chapter):
    """For each cell that calls `interact`: the chapter's module, its imports, the statements it needs, and itself."""
    cells = json.loads(chapter.read_bytes())["cells"]
    cells = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    module = re.search(r"default_exp (\S+)", "\n".join(cells))[1]
    cells = [ast.parse(cell).body for cell in cells if not re.match(r"#\| export", cell)]
    for at, cell in enumerate(cells):
        if any("interact" in reads(statement) for statement in cell):
            kept, needed = [], set()
            for statement in reversed(sum(cells[: at + 1], [])):
                imports = isinstance(statement, ast.Import | ast.ImportFrom)
                if statement in cell or imports or writes(statement) & needed:
                    kept.insert(0, ast.unparse(statement))
                    if isinstance(statement, ast.Assign):
                        needed -= set().union(*(names(target, ast.Store) for target in statement.targets))
                    needed |= reads(statement)
            yield "\n".join([f"import dam_nbdev.{module} as _", "globals().update(vars(_))", *kept])


WIDGETS = {chapter.stem: list(widget_scripts(chapter)) for chapter in sorted(NBS.glob("0*.ipynb"))}


def test_every_chapter_has_a_widget():
    assert [chapter for chapter, scripts in WIDGETS.items() if not scripts] == []


def test_the_widgets_respond(lab, tmp_path):
    files = {tmp_path / f"{name}_{at}.py": text for name, own in WIDGETS.items() for at, text in enumerate(own)}
    for file, text in files.items():
        file.write_text(text, encoding="utf-8")
    for file, output in zip(files, lab([f"%cd -q {NBS}\n%run -i {file}" for file in files]), strict=True):
        pictures, errors = output.locator(".widget-interact img"), output.get_by_text("Traceback")
        expect(pictures.or_(errors).first, file.name).to_be_visible()
        assert not errors.count(), output.inner_text()
        slider, before = output.get_by_role("slider").first, pictures.first.get_attribute("src")
        at_the_end = slider.get_attribute("aria-valuenow") == slider.get_attribute("aria-valuemax")
        slider.press("Home" if at_the_end else "End")
        redrawn = pictures.first.and_(output.locator(f'img:not([src="{before}"])'))
        expect(redrawn.or_(errors).first, file.name).to_be_visible()
        assert not errors.count(), output.inner_text()
