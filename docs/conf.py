"""The site's settings, for `make docs`. Its navigation is in index.md."""

import discrimen

project, release = "discrimen", discrimen.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme, html_title, html_show_copyright = "furo", f"discrimen {release}", False
templates_path = exclude_patterns = ["_templates"]

myst_heading_anchors = 4  # as GitHub makes them, so that one link serves both

default_role = "code"
autodoc_typehints = "none"  # The docstrings give the types, with shapes.
numpydoc_show_class_members = False
# The reference has a page for each public name, so a new one needs no edit here.
autosummary_ignore_module_all = False
autosummary_filename_map = {
    "discrimen.Statistics": "Statistics-class",
    "discrimen.Stepwise": "Stepwise-class",
}
