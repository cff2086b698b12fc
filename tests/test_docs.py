"""The examples and every Python block in the documentation run."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    path.name: BLOCK.findall(path.read_text("utf-8"))
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize("page", sorted(name for name, blocks in PAGES.items() if blocks))
def test_a_pages_blocks_run_in_order(page):
    exec("\n".join(PAGES[page]), {})


def test_the_quickstart_shows_both_learners_at_work(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    svc, espl, few_svc, mkdpd = map(
        float, re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out)
    )
    assert min(svc, espl) > 96
    assert mkdpd > few_svc + 10
