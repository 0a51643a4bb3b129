"""The code in the manual runs, and files of every released format still open."""

import re
import runpy
from pathlib import Path

import anndata as ad
import pytest

import sctwa

TOOLS = {"regime": "dynamic_regime", "morse_graph": "morse_graph"}
ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


@pytest.mark.parametrize("page", ["README.md", "docs/cells.md", "docs/equations.md", "docs/morse-graphs.md"])
def test_examples(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert any(TOOLS.keys() & value.uns.keys() for value in names.values() if isinstance(value, ad.AnnData))


def test_the_tutorial():
    names = runpy.run_path(ROOT / "tutorials/first_analysis.py")
    assert list(names["adata"].uns["regime"]["groups"].index) == ["cycle 1", "point 1", "point 2", "transient 1"]
    assert names["attractors"].uns["regime"]["regime"] == "cycle+point"


@pytest.mark.parametrize("path", sorted((ROOT / "tests/stored").glob("*.h5ad")), ids=lambda path: path.stem)
def test_stored_results_plot(path):
    adata = ad.read_h5ad(path)
    [key] = TOOLS.keys() & adata.uns.keys()
    ax = getattr(sctwa.pl, TOOLS[key])(adata)
    assert ax.has_data()
    if key == "regime":
        assert len(ax.texts) == 3  # the arrowheads of one loop
    if "pictures" in adata.uns[key]:
        assert len(sctwa.pl.regime_panels(adata)) == len(adata.uns["regime"]["groups"])
