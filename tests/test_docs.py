"""The examples and the manual's Python blocks run, and what the manual names exists."""

import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import splkit

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
API, MATHS = PAGES[ROOT / "docs" / "api.md"], PAGES[ROOT / "docs" / "maths.md"]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)

SCRIPTS = sorted(path.name for path in ROOT.glob("examples/*.py"))


def quickstart_claims(low, high, still_wrong, trees, espl, svc, mkdpd):
    return low < 20 < high and still_wrong < 13 and espl > trees + 0.02 and mkdpd > svc + 5


# What each example claims, as a test of the decimal figures that it prints.
CLAIMS = {
    "quickstart.py": lambda *figures: quickstart_claims(*figures[-7:]),
    "audit_labels.py": lambda *figures: figures[-4] < min(figures[-3:]),
    "label_embeddings.py": lambda svc, first, *later: svc + 5 < first < later[-1],
    "clean_a_table.py": lambda given, *figures: figures[-1] < given / 4,
    "label_from_nothing.py": lambda *figures: figures[-2] > max(figures[-1] + 3, 90),
    "own_training_loop.py": lambda plain, paced: paced < plain / 5,
}


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(sys, "argv", ["example"])
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if BLOCK.search(PAGES[page])), ids=lambda page: page.name
)
def test_a_pages_blocks_run_in_order(page):
    exec("\n".join(BLOCK.findall(PAGES[page])), {})


@pytest.mark.parametrize("script", [name for name in SCRIPTS if name != "pictures.py"])
def test_an_example_shows_what_it_claims(script, capsys):
    runpy.run_path(str(ROOT / "examples" / script))
    assert CLAIMS[script](*map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out)))


def test_the_readmes_install_command_covers_what_the_manual_and_the_examples_import():
    extra = re.search(r"^examples = (.*)", (ROOT / "pyproject.toml").read_text("utf-8"), re.M)[1]
    installed = {
        "splkit",
        "numpy",
        *re.findall(r'"(\w+)', extra.replace("scikit-learn", "sklearn")),
    }
    programs = [block for text in PAGES.values() for block in BLOCK.findall(text)]
    programs += [path.read_text("utf-8") for path in ROOT.glob("examples/*.py")]
    code = "\n".join(each for each in programs if "dask" not in each)  # Its section says to add it.
    imported = set(re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE))
    assert {"sklearn"} <= imported - sys.stdlib_module_names <= installed


def test_one_script_draws_all_the_pictures(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "pictures.py"))
    kept = {path.name for path in ROOT.glob("docs/pictures/*")}
    assert {path.name for path in tmp_path.iterdir()} == kept


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name} links to {name}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, "").lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
            assert anchor in ["", *anchors], f"{page.name} links to {name}#{anchor}"


def test_the_maths_names_real_code_and_real_tests():
    code = re.findall(r"`([a-z_]+\.[\w.]+)`", MATHS)
    assert code
    assert all(callable(pkgutil.resolve_name(f"splkit.{name}")) for name in code)

    suite = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", MATHS))
    assert named
    assert named <= set(re.findall(r"^def (\w+)", suite, re.MULTILINE))


def call_form(name, member):
    """Return a signature as the manual writes it."""
    if isinstance(member, type) and issubclass(member, Exception):
        return name
    parameters = inspect.signature(member).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return name + re.sub(r"<function (\w+) .*?>", r"\1", str(bare)).replace("'", '"')


def test_the_api_page_lists_every_public_name_with_its_signature():
    sections = dict(re.findall(r"^## `(.*?)`\n(.*?)(?=^#|\Z)", API, re.DOTALL | re.MULTILINE))
    listed, seen = {"splkit", "splkit.self_paced", "splkit.plot", "splkit.review", *sections}, []
    for module in map(importlib.import_module, sorted(listed)):
        members = {name: getattr(module, name) for name in module.__all__}
        assert {each.__name__ for each in members.values() if inspect.ismodule(each)} <= listed
        expected = {
            call_form(name, each)
            for name, each in members.items()
            if callable(each) and each not in seen
        }
        assert set(re.findall(r"^\| `(.*?)`", sections[module.__name__], re.MULTILINE)) == expected
        seen += members.values()  # A name that two modules export is listed under the first.


@pytest.mark.parametrize("kind", ["SVC", "SPL", "ESPL", "MKDPD", "LapRLS"])
def test_the_api_page_lists_a_classifiers_methods(kind):
    model = splkit.SVC(probability=True) if kind == "SVC" else vars(splkit)[f"{kind}Classifier"]()
    names = (name for name in dir(model) if not name.startswith(("_", "get_", "set_")))
    methods = {name: getattr(model, name, None) for name in names}
    rows = re.findall(r"^\| `(.*?)` \| (.*?) \| .* \|$", API, re.MULTILINE)
    assert {form for form, owners in rows if {"All", kind} & set(owners.split(", "))} == {
        call_form(name, each) for name, each in methods.items() if inspect.ismethod(each)
    }
