"""The `sctwa` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sctwa
from sctwa._core.files import check_writable, replacing

if TYPE_CHECKING:
    from sctwa._anndata.containers import Data

KEYS = {"regime": "regime", "morse": "morse_graph", "landscape": "landscape", "boundary": "bifurcation"}


def _demo() -> None:
    from sctwa._report.summary import Summary

    summary = Summary(sctwa.datasets.cycling_progenitors(), {"regime": "regime"})
    summary.run()
    summary.report(Path("sctwa_demo.png"))


def _read(path: Path) -> "Data":
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    import anndata
    import mudata

    readers = {".h5ad": anndata.read_h5ad, ".zarr": anndata.read_zarr, ".h5mu": mudata.read_h5mu}
    if path.suffix not in readers:
        raise ValueError(f"Cannot read {path}. Give a file that ends in one of {list(readers)}.")
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return readers[path.suffix](path)
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not a {path.suffix} file: {error}") from error


def _analyze(
    source: Path, output: Path, plot: Path | None, tools: list[str], key_added: str | None, **options: Any
) -> None:
    import anndata

    from sctwa._report.summary import Summary

    tools = [name for name in KEYS if name in tools or ("all" in tools and (name != "boundary" or options["along"]))]
    if ("boundary" in tools) != bool(options["along"]):
        raise ValueError("--along and the boundary go together, as in --tools boundary --along dose --samples sample.")
    if key_added and len(tools) > 1:
        raise ValueError("--key-added names the result of one tool. Leave it out, or run the tools one by one.")
    picture = plot or Path(f"{output.stem}.png")
    suffix = ".h5mu" if source.suffix == ".h5mu" else ".h5ad"
    if output.suffix != suffix:
        raise ValueError(f"The output for {source.name} must end in {suffix}, as in -o {output.stem}{suffix}.")
    if picture.suffix not in (".png", ".pdf", ".svg"):
        raise ValueError(f"The plot must end in .png, .pdf or .svg, as in --plot {picture.stem}.png.")
    check_writable(output)
    check_writable(picture)
    data = _read(source)
    summary = Summary(data, {name: key_added or KEYS[name] for name in tools}, **options)
    summary.run()
    with replacing(output) as scratch, anndata.settings.override(allow_write_nullable_strings=True):
        data.write(scratch)
    summary.report(picture)
    print(f"Saved {output}")


def _train(output: Path, without: list[str], **options: object) -> None:
    print(f"Saved {sctwa.train.fit(output, **dict.fromkeys(without, False), **options)}")  # type: ignore[arg-type]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sctwa", description=sctwa.__doc__)
    parser.add_argument("--version", action="version", version=f"sctwa {sctwa.__version__}")
    commands = parser.add_subparsers(required=True, title="commands")
    commands.add_parser("demo", help="analyse simulated cells and save sctwa_demo.png").set_defaults(run=_demo)

    analyze = commands.add_parser("analyze", help="run tools on a file, and draw one figure")
    analyze.set_defaults(run=_analyze)
    analyze.add_argument("source", metavar="IN", type=Path, help="an .h5ad, .zarr or .h5mu with velocities")
    analyze.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help="the .h5ad or .h5mu to write")
    analyze.add_argument(
        "--plot", type=Path, help="the picture to write (default: OUT's name with .png, in this folder)"
    )
    analyze.add_argument("--tools", nargs="+", choices=[*KEYS, "all"], default=["regime"], help="(default: regime)")
    analyze.add_argument("--groupby", help="an obs column of clusters, which regime judges and morse names sets after")
    analyze.add_argument("--along", nargs="+", help="for boundary, obs columns such as a dose or a pseudotime")
    analyze.add_argument("--samples", help="for boundary, the obs column of samples")
    analyze.add_argument("--basis", help="the embedding (default: umap, or the only one with velocities)")
    analyze.add_argument("--vkey", default="velocity", help="the name of the velocities (default: %(default)s)")
    analyze.add_argument("--mod", help="the modality of an .h5mu")
    analyze.add_argument("--mask-obs", help="a Boolean obs column that selects cells")
    analyze.add_argument("--key-added", help="the name of one tool's result (default: the tool's own)")
    analyze.add_argument("--weights", help="for regime, weights from `sctwa train` (default: the shipped ones)")

    train = commands.add_parser("train", help="train a network on synthetic data; repeat the command to resume")
    train.set_defaults(run=_train)
    train.add_argument("-o", "--output", type=Path, required=True, help="the .safetensors file to write")
    train.add_argument("--preset", choices=("cells", "fields", "paper"), default="cells", help="(default: %(default)s)")
    train.add_argument("--rounds", type=int, help="(default: the preset's)")
    train.add_argument("--examples", type=int, help="in each round (default: the preset's)")
    train.add_argument(
        "--without",
        nargs="+",
        choices=("attention", "angles", "warps"),
        default=[],
        help="ablations of the paper preset",
    )
    train.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    train.add_argument("--n-jobs", type=int, default=-1, help="processes that make the data (default: all cores)")
    for command in (analyze, train):
        command.add_argument("--device", default="auto", help="a torch device (default: a GPU if there is one)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(argv))
    try:
        options.pop("run")(**options)
    except (ValueError, OSError) as error:
        print(f"sctwa: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
