"""Fresh interpreters, for what can happen only once in a process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(program, first_on_path=ROOT, **variables):
    """Return what a program prints. It must not complain. A variable of None is unset."""
    variables = os.environ | {"PYTHONPATH": f"{first_on_path}{os.pathsep}{ROOT}"} | variables
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        cwd=first_on_path,
        env={name: str(value) for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout.strip()
