"""Reading SBML models as equations."""

from importlib.util import find_spec

if find_spec("libsbml") is None:
    raise ImportError("Reading SBML needs libsbml. Install it with: pip install python-libsbml")
