"""A save that is killed has no chance to tidy up, so a later one does."""

import os
import time

import splkit
from tests.embedding.processes import run_python


def test_a_later_save_removes_an_abandoned_file_and_no_other(tmp_path):
    program = f"""
        import os, pathlib
        from splkit.persistence.atomic import write_atomically

        os.fsync = lambda _: os._exit(0)
        write_atomically(pathlib.Path({str(tmp_path / "killed")!r}), [b"half"])
    """
    run_python(program)
    (left,) = tmp_path.iterdir()
    model, path = splkit.SVC().fit([[0], [1]], [0, 1]), tmp_path / "model"
    splkit.save(model, path)
    assert left.exists(), "So recent a file may belong to a save that is still running."

    (notes := tmp_path / ".splkit-notes.tmp").touch()
    for each in (left, notes):
        os.utime(each, (time.time() - 3700,) * 2)
    splkit.save(model, path)
    assert set(tmp_path.iterdir()) == {path, notes}
