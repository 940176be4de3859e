"""Sphinx configuration. Build the site with `sphinx-build -W docs build/site`."""

import wavemedoids

project = "wavemedoids"
author = "The wavemedoids contributors"
copyright = f"2027, {author}"
release = wavemedoids.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "sphinx_click"]
default_role = "literal"  # Docstrings use single backticks for names, as Markdown does.
highlight_language = "text"
html_theme = "furo"
myst_heading_anchors = 3
smartquotes = False  # They would turn --flag into an en dash.

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings give the types.
numpydoc_show_class_members = False

UNDOCUMENTED_BASE_CLASSES = "BaseEstimator, BaseException, tuple"


def expand_public_api(app, docname, source):
    """Replace the marker in reference/api.md with a directive for each public name."""
    if docname != "reference/api":
        return
    sections = {"Functions": [], "Estimators": [], "Results and data": [], "Errors": []}
    for name in sorted(wavemedoids.__all__):
        member = getattr(wavemedoids, name)
        if not isinstance(member, type):
            sections["Functions"].append(f".. autofunction:: wavemedoids.{name}")
        elif issubclass(member, Exception):
            sections["Errors"].append(f".. autoexception:: wavemedoids.{name}")
        else:
            section = "Estimators" if hasattr(member, "get_params") else "Results and data"
            # Users do not construct a result, so its signature is hidden.
            signature = "" if "Parameters\n" in member.__doc__ else "()"
            sections[section].append(
                f".. autoclass:: wavemedoids.{name}{signature}\n"
                f"   :members:\n   :inherited-members: {UNDOCUMENTED_BASE_CLASSES}"
            )
    sections["Functions"].append(".. autofunction:: wavemedoids.readers.read_classes")
    text = "".join(
        f"## {title}\n\n```{{eval-rst}}\n{'\n\n'.join(directives)}\n```\n\n"
        for title, directives in sections.items()
    )
    source[0] = source[0].replace("<!-- public API -->", text)


def skip_scikit_learn_methods(app, what, name, member, skip, options):
    """Hide the methods that scikit-learn defines, whose docstrings link to its own manual."""
    module_name = getattr(member, "__module__", None) or ""
    return True if module_name.startswith("sklearn.") else None


def setup(app):
    app.connect("source-read", expand_public_api)
    app.connect("autodoc-skip-member", skip_scikit_learn_methods)
