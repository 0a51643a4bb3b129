"""Questions about cells. Each tool writes its answer to the object that it is given."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
