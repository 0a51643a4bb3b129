from .fields import classify_fields as classify_fields
from .morse import morse_graph as morse_graph
from .regime import dynamic_regime as dynamic_regime
