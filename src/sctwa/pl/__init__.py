"""Pictures of results. They read what is stored, so they work on a reloaded file."""

from sctwa.pl.panels import regime_panels
from sctwa.pl.regime import dynamic_regime

__all__ = ["dynamic_regime", "regime_panels"]
