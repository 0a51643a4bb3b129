import sctwa

project, author, release = "sctwa", "The sctwa developers", sctwa.__version__
copyright = author
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
html_theme = "sphinx_book_theme"

default_role = "literal"
myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests execute the tutorials
autodoc_default_options = {"members": True, "imported-members": True}
autodoc_typehints = "none"
napoleon_custom_sections = ["Returns"]
