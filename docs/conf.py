"""Sphinx's settings. The site's source is the whole repository, so its links work on both."""

import vidrep

project, version, copyright = "vidrep", vidrep.__version__, "the vidrep authors"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
include_patterns = ["index.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
html_theme, html_title = "furo", "vidrep"
myst_heading_anchors = 3
default_role = "literal"  # docstrings mark code with single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"
add_module_names = False
smartquotes = False  # they would turn the two hyphens of a flag into a dash


def drop_made_up_docstring(app, what, name, value, options, lines):
    """A dataclass without a docstring is given its signature as one."""
    if what == "class" and lines and lines[0].startswith(f"{value.__name__}("):
        lines.clear()


def skip_methods_of_settings(app, what, name, value, skip, options):
    """Only the fields of those classes are public."""
    return True if "Settings." in getattr(value, "__qualname__", "") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_methods_of_settings)
    app.connect("autodoc-process-docstring", drop_made_up_docstring)
