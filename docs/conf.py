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
autosummary_ignore_module_all, autosummary_imported_members = False, True
# Some file systems would take the class Statistics and the function statistics for one page.
autosummary_filename_map = {f"discrimen.{n}": f"{n}-class" for n in discrimen.__all__ if n[0].isupper()}


def setup(app):
    def is_left_to_scikit_learn(app, what, name, member, skip, options):
        """Its docstrings refer to its own manual."""
        return (getattr(member, "__module__", None) or "").startswith("sklearn") or None

    app.connect("autodoc-skip-member", is_left_to_scikit_learn)
