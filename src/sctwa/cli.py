"""The `sctwa` command."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sctwa
from sctwa._core.files import check_writable

KEYS = {
    "regime": "regime",
    "morse": "morse_graph",
    "landscape": "landscape",
    "boundary": "bifurcation",
    "cycle": "cycle",
}


def _demo() -> None:
    from sctwa._report.figures import free_name
    from sctwa._report.summary import Summary

    check_writable(picture := free_name("sctwa_demo"))
    summary = Summary(sctwa.datasets.developing_tissue(), {"regime": "regime"})
    summary.run()
    summary.report(picture)


def _analyze(
    source: Path, output: Path, plot: Path | None, tools: list[str], key_added: str | None, **options: Any
) -> None:
    from sctwa._anndata.reading import kb, stored
    from sctwa._report.figures import free_name
    from sctwa._report.saving import SourceFile
    from sctwa._report.summary import Summary

    usual = ["regime", "morse", "landscape", *(["boundary"] if options["along"] else [])] if "all" in tools else []
    tools = [name for name in KEYS if name in (*tools, *usual)]
    if ("boundary" in tools) != bool(options["along"]):
        raise ValueError("--along and the boundary go together, as in --tools boundary --along dose --samples sample.")
    if key_added and len(tools) > 1:
        raise ValueError("--key-added names the result of one tool. Leave it out, or run the tools one by one.")
    picture = plot or free_name(output.stem)
    suffix = ".h5mu" if stored.is_mudata(source) else ".h5ad"
    if output.suffix != suffix:
        raise ValueError(f"The output for {source.name} must end in {suffix}, as in -o {output.stem}{suffix}.")
    if source.suffix != ".h5ad" and output.exists() and kb.is_own_file(output.resolve()):
        raise ValueError(f"{output} is part of kb's output, and would be lost. Write to another file.")
    if picture.suffix not in (".png", ".pdf", ".svg"):
        raise ValueError(f"The plot must end in .png, .pdf or .svg, as in --plot {picture.stem}.png.")
    check_writable(output)
    check_writable(picture)
    file = SourceFile(source)
    summary = Summary(file.data, {name: key_added or KEYS[name] for name in tools}, **options)
    summary.run()
    file.save(output)
    print(f"Saved {output}")
    summary.report(picture)


def _train(output: Path, without: list[str], **options: object) -> None:
    print(f"Saved {sctwa.train.fit(output, **dict.fromkeys(without, False), **options)}")  # type: ignore[arg-type]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sctwa", description=sctwa.__doc__)
    parser.add_argument("--version", action="version", version=f"sctwa {sctwa.__version__}")
    commands = parser.add_subparsers(required=True, title="commands")
    commands.add_parser("demo", help="analyse simulated counts and save sctwa_demo.png").set_defaults(run=_demo)

    analyze = commands.add_parser("analyze", help="run tools on a file or folder, and draw one figure")
    analyze.set_defaults(run=_analyze)
    analyze.add_argument(
        "source",
        metavar="IN",
        type=Path,
        help="an .h5ad, .h5mu, .zarr or .loom, or a folder of kb, STARsolo or alevin-fry",
    )
    analyze.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help="the .h5ad or .h5mu to write")
    analyze.add_argument(
        "--plot", type=Path, help="the picture to write (default: OUT's name with .png, in this folder)"
    )
    analyze.add_argument("--tools", nargs="+", choices=[*KEYS, "all"], default=["regime"], help="(default: regime)")
    analyze.add_argument("--groupby", help="an obs column of clusters, which regime judges and morse names sets after")
    analyze.add_argument("--half-life", type=float, help="for cycle, the half-life of the median gene's RNA in hours")
    analyze.add_argument("--along", nargs="+", help="for boundary, obs columns such as a dose or a pseudotime")
    analyze.add_argument("--samples", help="for boundary, the obs column of samples")
    analyze.add_argument(
        "--basis", help="an embedding whose arrows to analyse (default: the gene-level velocities, or else umap)"
    )
    analyze.add_argument("--vkey", default="velocity", help="the name of the velocities (default: %(default)s)")
    analyze.add_argument("--batch-key", help="an obs column of batches; velocities are first estimated from the counts")
    analyze.add_argument("--use-rep", help="an obsm key of cell states; velocities are first estimated from the counts")
    analyze.add_argument("--mod", help="the modality of an .h5mu")
    analyze.add_argument("--mask-obs", help="a Boolean obs column that selects cells")
    analyze.add_argument("--key-added", help="the name of one tool's result (default: the tool's own)")
    analyze.add_argument("--weights", help="weights from `sctwa train` (default: the shipped ones)")

    train = commands.add_parser("train", help="train a network on synthetic data; repeat the command to resume")
    train.set_defaults(run=_train)
    train.add_argument("-o", "--output", type=Path, required=True, help="the .safetensors file to write")
    train.add_argument("--preset", choices=("cells", "fields", "paper"), default="cells", help="(default: %(default)s)")
    train.add_argument("--rounds", type=int, help="(default: the preset's)")
    train.add_argument("--examples", type=int, help="in each round (default: the preset's)")
    train.add_argument("--start", type=Path, help="weights to go on training (default: random ones)")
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's letters
    options = vars(_parser().parse_args(argv))
    # A scheduler ends a job with SIGTERM, which by default would skip the removal of scratch files.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        options.pop("run")(**options)
    except (ValueError, OSError, MemoryError) as error:
        print("sctwa:", *(str(error) or type(error).__name__).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
