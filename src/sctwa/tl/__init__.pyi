from .agreement import compare_bases as compare_bases
from .regime import dynamic_regime as dynamic_regime
