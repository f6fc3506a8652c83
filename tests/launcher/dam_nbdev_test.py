"""nbdev 3 spells its test runner `nbdev-test`. This gives it the name that most people know.

It takes nbdev's options, and differs in two ways. A mistyped notebook is an error, where nbdev would run nothing and
succeed. And it shares the cores out: the tests run one notebook a core, each with a single thread of linear algebra,
while benchmarks, which `DAM_DATA` switches on, run one notebook at a time so that they do not spoil each other's times.
`DAM_TEST_OPTIONS` holds further options.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from shutil import which


def main():
    runner = which("nbdev-test", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    arguments = sys.argv[1:] + os.environ.get("DAM_TEST_OPTIONS", "").split()
    path = arguments[0] if arguments and not arguments[0].startswith("-") else None
    if path and not (Path(path).exists() or any(Path(path).parent.glob(Path(path).name))):
        sys.exit(f"nbdev_test: there is no {path}.")
    if not os.environ.get("DAM_DATA"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    elif not any(argument.startswith("--n-workers") for argument in arguments):
        arguments += ["--n-workers", "0"]
    sys.exit(subprocess.call([runner, *arguments]))  # called as a function, it would ignore its options
