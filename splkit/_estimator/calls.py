"""The threads, NumPy error mode and progress line that last for one public call."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.progress import one_line
from splkit._jit.threads import Team


@contextlib.contextmanager
def public_call(n_jobs: Any) -> Iterator[Team]:
    """Yield the call's threads. Kernels underflow by design, so NumPy is told to allow that."""
    with Team(parameters.jobs(n_jobs)) as team, np.errstate(under="ignore"), one_line():
        yield team
