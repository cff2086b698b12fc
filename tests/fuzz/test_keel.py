"""A mutated KEEL file is read as a sound table, or refused by name."""

import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from splkit.datasets import read_keel
from tests.test_datasets import SPELLINGS

WORDS = b"@attribute @inputs @outputs @data real { } [ ] , ' \" ? % unlabeled size kind nan 1e999"
insertions = st.sampled_from([b"", b" ", b"\n", b"\0", b"long" * 300, *WORDS.split()]) | st.binary(
    max_size=3
)


@st.composite
def mutated_files(draw):
    """A file with some words or lines replaced, repeated or cut."""
    contents = draw(st.sampled_from(list(SPELLINGS.values()))).encode()
    for _ in range(draw(st.integers(1, 3))):
        parts = re.split(draw(st.sampled_from([rb"(\W)", rb"(?<=\n)"])), contents)
        place = draw(st.integers(0, len(parts) - 1))
        parts[place : place + draw(st.integers(0, 2))] = [draw(insertions | st.sampled_from(parts))]
        contents = b"".join(parts)
    return contents


@settings(max_examples=4 * settings().max_examples)
@given(mutated_files())
def test_a_mutated_file_is_sound_or_refused_by_name(tmp_path_factory, contents):
    path = tmp_path_factory.getbasetemp() / "mutated.dat"
    path.write_bytes(contents)
    try:
        X, y, names = read_keel(path)
    except ValueError as error:
        refusal = str(error)
    else:
        assert X.shape == (len(X if y is None else y), len(set(names)))
        assert X.size
        assert not np.isinf(X).any()
        return
    assert refusal.startswith(str(path))
    assert len(refusal) < 1000
