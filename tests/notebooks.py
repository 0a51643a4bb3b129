"""Executing the tutorials. As a script, it saves their new outputs."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

TUTORIALS = sorted((Path(__file__).parents[1] / "tutorials").glob("*.ipynb"))


def executed(path):
    """Without progress bars and warnings, which would name this machine's folders."""
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": path.parent}}).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


if __name__ == "__main__":
    for path in TUTORIALS:
        nbformat.write(executed(path), path)
