"""Sphinx settings. Build with ``sphinx-build -W docs docs/_build``."""

from importlib.metadata import version as installed_version

project = "sklearn-ddwub"
author = "the sklearn-ddwub developers"
copyright = author
release = installed_version(project)

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"

html_theme = "furo"
html_title = project
html_static_path = ["_static"]
html_css_files = ["wrap.css"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "abort_on_example_error": True,
    "write_computation_times": False,
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
}
