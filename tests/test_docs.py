"""Run every snippet in the README and the docs, and every example.

A ``python`` block must print exactly the ``text`` block that directly follows it, or nothing if
there is none. In the shown output, ``...`` stands for any text, and lines may be wrapped.
"""

import doctest
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(
    r"^```(python|pycon)\n(.*?)^```(?:\s+^```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "_build" not in page.parts and SNIPPET.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch, seeded_seal):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def run_snippets(text, capsys):
    names = {"__name__": "__main__"}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for language, code, shown in SNIPPET.findall(text):
        if language == "python":
            exec(compile(code, "snippet", "exec"), names)
            printed = capsys.readouterr().out
            assert doctest.OutputChecker().check_output(shown, printed, flags), (
                f"{code}\nprints\n\n{printed}\nbut the page shows\n\n{shown}"
            )
        else:
            session = doctest.DocTestParser().get_doctest(code, names, "snippet", None, 0)
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            names |= session.globs


@pytest.mark.filterwarnings("error::sklearn_ddwub.NotCertifiedWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_snippets_print_what_the_page_shows(page, capsys):
    run_snippets(page.read_text(encoding="utf-8"), capsys)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```python\nprint(1)\n```\n",
        "```python\npass\n```\n\n```text\n1\n```\n",
    ],
    ids=["wrong", "not shown", "not printed"],
)
def test_output_that_differs_from_the_page_is_noticed(text, capsys):
    with pytest.raises(AssertionError, match="but the page shows"):
        run_snippets(text, capsys)


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs_and_shows_something(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or plt.get_fignums()
