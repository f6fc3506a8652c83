"""The `nbdev_test` command."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent


def nbdev_test(*arguments):
    command = [sys.executable, "-c", "from dam_nbdev_test import main; main()", *map(str, arguments)]
    plain = os.environ | {"DAM_TEST_OPTIONS": ""}
    return subprocess.run(command, cwd=TESTS / "launcher", env=plain, capture_output=True, text=True, timeout=120)


def test_a_mistyped_notebook_is_an_error():
    result = nbdev_test("absent.ipynb")
    assert result.returncode == 1 and "there is no absent.ipynb" in result.stderr


def test_the_real_runner_gets_the_path_and_the_options():
    assert nbdev_test("--no-such-option").returncode == 2
    printed = nbdev_test(TESTS.parent / "nbs/core/base.ipynb", "--timing").stdout
    assert printed.count("secs") == 1 and "base.ipynb" in printed
