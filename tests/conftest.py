"""Fixtures that several test files share."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dam_nbdev.apps.cli import main


@pytest.fixture
def run(capsys):
    """A function that runs `dam`, and returns the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def tab():
    """A page in Chromium. The test is skipped where there is none."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 1000})
        tab.set_default_timeout(240_000)
        playwright.expect.set_options(timeout=240_000)
        yield tab


@pytest.fixture
def lab(tab, tmp_path):
    """A function that runs code cells, one by one, in a JupyterLab of the test's own, and yields their outputs."""
    import nbformat.v4

    def lab(sources):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = list(map(nbformat.v4.new_code_cell, sources))
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "a.ipynb")
        tab.goto(f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token={token}")
        tab.get_by_text("| Idle").wait_for()
        for index in range(len(cells)):
            cell = tab.locator(".jp-Cell").nth(index)
            cell.locator(".cm-content").click()
            tab.keyboard.press("Control+Enter")
            yield cell.locator(".jp-OutputArea").first

    homes = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR")
    token, private = secrets.token_hex(), tmp_path / ".jupyter"
    environment = os.environ | dict.fromkeys(homes, str(private)) | {"JUPYTER_TOKEN": token}
    environment["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    environment.pop("MPLBACKEND", None)
    offline = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    offline.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    with subprocess.Popen([*command, *offline], cwd=tmp_path, env=environment) as server:
        try:
            while not (found := [file.read_text() for file in private.glob("jpserver-*.json")]) or "}" not in found[0]:
                assert server.poll() is None
                time.sleep(0.1)
            port = json.loads(found[0])["port"]
            yield lab
        finally:
            server.terminate()
