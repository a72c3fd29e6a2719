"""Imports run one way, and stay out of scikit-learn's private modules."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "sklearn_ddwub"
MAY_IMPORT = {
    "bounds": set(),
    "_scores": {"bounds"},
    "_guarantee": {"bounds", "_scores"},
    "certificate": {"bounds", "_scores", "_guarantee"},
    "plots": {"_guarantee", "certificate"},
    "_search": set(),
    "_sealed": {"_scores", "_search"},
    "_leaks": {"_search", "_integrations"},
    "_certify": {"_scores", "_guarantee", "certificate", "_leaks"},
    "_fit": {
        "bounds",
        "_scores",
        "_guarantee",
        "certificate",
        "_search",
        "_leaks",
        "_sealed",
        "_integrations",
    },
}


def imports(folder):
    for file in folder.rglob("*.py"):
        package = ".".join(file.relative_to(PACKAGE.parent).parts[:-1])
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ([*module.split("."), alias.name] for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_part_imports_only_what_lies_below_it(part):
    used = {path[1] for path in imports(PACKAGE / part) if path[0] == PACKAGE.name}
    assert used - {part, "_findings", "_internals", "_tables", "exceptions"} <= MAY_IMPORT[part]


def test_packages_take_from_each_other_only_what_they_export():
    for folder in (PACKAGE / part for part in MAY_IMPORT):
        paths = (path for path in imports(folder) if path[0] == PACKAGE.name)
        assert not [path for path in paths if path[1] != folder.name and len(path) > 3]


def test_bounds_know_nothing_of_estimators_or_tables():
    assert not {path[0] for path in imports(PACKAGE / "bounds")} & {"sklearn", "pandas"}


def test_only_public_names_of_scikit_learn_are_imported():
    used = [path for path in imports(PACKAGE) if path[0] == "sklearn"]
    assert used
    private = {".".join(path) for path in used if any(name.startswith("_") for name in path)}
    assert private <= {"sklearn.utils._safe_indexing"}  # documented, despite its name


def modules_used(package):
    """Map each module to those of the package that it imports anywhere, even for types only."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py")
    }
    graph = {}
    for name, file in files.items():
        graph[name] = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                for alias in node.names:
                    inner = f"{module}.{alias.name}"
                    paths = (inner, f"{inner}.__init__", module, f"{module}.__init__")
                    graph[name].update([path for path in paths if path in files][:1])
    return graph


def test_no_modules_import_each_other_in_a_circle(tmp_path):
    TopologicalSorter(modules_used(PACKAGE)).prepare()
    (tmp_path / "a.py").write_text("from .b import B")
    (tmp_path / "b.py").write_text(f"if TYPE_CHECKING:\n    from {tmp_path.name}.a import A")
    with pytest.raises(CycleError):
        TopologicalSorter(modules_used(tmp_path)).prepare()
