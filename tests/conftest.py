"""Fixtures that several test files share."""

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
