"""A place for compiled code where the installation and the home folder are both read-only, as in a container."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def provide_numba_cache() -> None:
    """One setting, since scanpy and UMAP also cache their functions, and would fail as they are imported."""
    beside = Path(__file__).with_name("__pycache__")
    if os.access(beside if beside.exists() else beside.parent, os.W_OK | os.X_OK):
        return
    import numba

    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        # Private and new, because numba unpickles whatever it finds there. Workers inherit it.
        os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="sctwa-numba-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        numba.config.reload_config()
