from .from_equations import simulate as simulate
from .progenitors import cycling_progenitors as cycling_progenitors
from .real import compute_velocities as compute_velocities
from .real import pancreas as pancreas
from .tissues import developing_tissue as developing_tissue
from .tissues import resting_tissue as resting_tissue
from .tissues import treated_tissue as treated_tissue
