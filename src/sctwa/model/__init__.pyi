from .boundary import bifurcation_boundary as bifurcation_boundary
from .fields import classify_fields as classify_fields
from .landscape import ddga_landscape as ddga_landscape
from .morse import morse_graph as morse_graph
from .path import transition_path as transition_path
from .regime import dynamic_regime as dynamic_regime
from .time_course import trajectory as trajectory
