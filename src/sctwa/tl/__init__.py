"""Questions about cells. Each tool writes its answer to the object that it is given."""

from sctwa.tl.agreement import compare_bases
from sctwa.tl.regime import dynamic_regime

__all__ = ["compare_bases", "dynamic_regime"]
