from .counts import velocity as velocity
