from .agreement import compare_bases as compare_bases
from .boundary import bifurcation_boundary as bifurcation_boundary
from .landscape import ddga_landscape as ddga_landscape
from .morse import morse_graph as morse_graph
from .morse_comparison import compare_morse_graphs as compare_morse_graphs
from .regime import dynamic_regime as dynamic_regime
