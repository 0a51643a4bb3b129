"""Models in SBML or Antimony, as systems."""

from importlib.util import find_spec

if not all(find_spec(name) for name in ("libsbml", "roadrunner", "antimony")):
    raise ImportError(
        "Reading SBML or Antimony needs the extra `sbml`. "
        "Install it with: pip install python-libsbml libroadrunner antimony"
    )
