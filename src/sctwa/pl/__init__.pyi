from .boundary import bifurcation_boundary as bifurcation_boundary
from .genes import cycle_genes as cycle_genes
from .landscape import ddga_landscape as ddga_landscape
from .morse import morse_graph as morse_graph
from .panels import regime_panels as regime_panels
from .regime import dynamic_regime as dynamic_regime
