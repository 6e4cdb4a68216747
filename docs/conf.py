"""`nox -s docs` builds the manual, with warnings as errors."""

from galmass import __version__

project, release, author = "galmass", __version__, "The galmass developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme, html_show_copyright = "furo", False
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
default_role = "code"
napoleon_use_ivar = True
autodoc_typehints, autodoc_preserve_defaults = "none", True
autodoc_default_options = {"members": True, "member-order": "bysource"}
