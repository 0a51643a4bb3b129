"""SBML against outside truth: the SBML Test Suite's expected results, and libroadrunner on the unchanged BioModels.

Times are CPU seconds. `python benchmarks/sbml.py suite biomodels loading` takes about five minutes.
"""

import tarfile
import tempfile
import time
import warnings
from pathlib import Path

import libsbml
import numpy as np
import pandas as pd
import roadrunner
from measuring import SHARED, report, run_parts

import sctwa

REFUSALS = (
    "a delay",
    "fast reactions",
    "submodels",
    "Nothing in the model changes",
    "rate law",
    "not an SBML model",
    "functions without a definition",
)


def unpack(name, folder, wanted=lambda member: True):
    with tarfile.open(SHARED / f"models/{name}.tar.xz") as archive:
        for member in archive:
            if member.isfile() and wanted(Path(member.name).name):
                (Path(folder) / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    return sorted(Path(folder).glob("*.xml"))


def peer(path, relative=1e-10, absolute=1e-16):
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    with warnings.catch_warnings(action="ignore"):
        runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = relative, absolute
    runner.integrator.maximum_num_steps = 200_000
    return runner


def flat_model(path):
    """With its document, which owns it."""
    document = libsbml.readSBMLFromFile(str(path))
    if document.isPackageEnabled("comp"):
        options = libsbml.ConversionProperties()
        options.addOption("flatten comp", True)
        document.convert(options)
    return document, document.getModel()


def is_concentration(model, name):
    species = model.getSpecies(name)
    if species is None or species.getHasOnlySubstanceUnits():
        return False
    return model.getCompartment(species.getCompartment()).getSpatialDimensionsAsDouble() != 0


def selections(path, names):
    _document, model = flat_model(path)
    return [f"[{name}]" if is_concentration(model, name) else name for name in names]


class Case:
    """Of the Test Suite, with its own tolerances."""

    def __init__(self, path):
        stem = str(path).rpartition("-sbml")[0]
        lines = (line.partition(":") for line in Path(f"{stem}-settings.txt").read_text().splitlines())
        self.settings = {key: [part.strip() for part in value.split(",") if part.strip()] for key, _, value in lines}
        table = pd.read_csv(f"{stem}-results.csv").to_numpy(float)
        self.path, self.names, self.times, self.expected = path, self.settings["variables"], table[:, 0], table[:, 1:]

    @property
    def has_dynamics(self):
        return not np.allclose(self.expected, self.expected[0], rtol=1e-9, atol=0, equal_nan=True)

    def passes(self, values, columns=slice(None)):
        tolerances = {"rtol": float(self.settings["relative"][0]), "atol": float(self.settings["absolute"][0])}
        return np.allclose(np.array(values), self.expected[:, columns], equal_nan=True, **tolerances)

    def peer_passes(self):
        wanted = [f"[{name}]" if name in self.settings["concentration"] else name for name in self.names]
        try:
            return self.passes(peer(self.path).simulate(0, self.times[-1], len(self.times), wanted))
        except RuntimeError:
            return False

    def agrees(self, course):
        """In every column that the course has, or that is one of its parameters. Also whether that is all of them."""
        _document, model = flat_model(self.path)
        known = course.uns["system"]["params"] | dict(zip(course.var_names, course.X.T, strict=True))

        def column(name):
            values, species = known[name] + 0 * self.times, model.getSpecies(name)
            if species is None or is_concentration(model, name) == (name in self.settings["concentration"]):
                return values
            size = known[species.getCompartment()]
            return values * size if is_concentration(model, name) else values / size

        columns = [k for k, name in enumerate(self.names) if name in known]
        values = np.array([column(self.names[k]) for k in columns]).reshape(-1, len(self.times)).T
        return self.passes(values, columns), len(columns) == len(self.names)

    def outcome(self):
        """A model's own equations, where it has them, must pass too, in a solver that is not libroadrunner."""
        try:
            system = sctwa.System.from_sbml(self.path)
            right, whole = self.agrees(course := sctwa.model.trajectory(system, self.times))
        except ValueError as error:
            return "refused: " + next((name for name in REFUSALS if name in str(error)), str(error))
        if right and system.has_field:
            sizes = {name: (0, abs(value) or 1e-3) for name, value in system.initial.items()}
            plain = sctwa.System(system.equations, system.params, sizes, initial=system.initial)
            course.X[:, : len(system.variables)] = sctwa.model.trajectory(plain, self.times).X
            right = self.agrees(course)[0]
        return "wrong" if not right else "passed" if whole else "passed, but for a rate or a constant that is not given"


def suite():
    with tempfile.TemporaryDirectory() as folder:
        cases = [Case(path) for path in unpack("sbml_test_suite", folder)]
        rows = [(case.path.name[:5], case.has_dynamics, case.peer_passes(), case.outcome()) for case in cases]
    table = pd.DataFrame(rows, columns=["case", "results vary", "libroadrunner passes", "outcome"])
    print(table.groupby(list(table.columns[1:]))["case"].agg(["count", "first"]).to_string())


def _peer_course(path, names, times):
    """The tightest tolerance at which libroadrunner gets through, in steps short enough to meet every input."""
    for relative, absolute in ((1e-10, 1e-16), (1e-10, 1e-12), (1e-8, 1e-9), (1e-6, 1e-6)):
        runner = peer(path, relative, absolute)
        runner.integrator.maximum_time_step = times[-1] / 20_000
        try:
            return np.array(runner.simulate(times=times.tolist(), selections=["time", *selections(path, names)]))[:, 1:]
        except RuntimeError:
            continue
    return None


def course_error(path, system):
    """Over 100 units of the model's time, as a share of each variable's greatest size."""
    course = sctwa.model.trajectory(system, times := np.linspace(0, 100, 98))[:, list(system.variables)]
    theirs = _peer_course(path, system.variables, times)
    sizes = np.abs(theirs).max(axis=0)
    return np.max(np.abs(course.X - theirs) / (sizes + 1e-9 * sizes.max() + 1e-300))


def regime_holds(path, system, result):
    """Whether libroadrunner's own run of the unchanged file bears the claim out, with none of our tests of it."""
    regime, names = result["regime"], system.variables
    if regime == "cycle":
        period, route = result["attractors"]["period"].iloc[0], result["routes"][0]
        swings = np.ptp(route, axis=0) + 1e-4 * np.abs(route).max(axis=0) + 1e-9 * np.abs(route).max()
        for laps in (50, 400, 2000):
            times = period * np.append(np.arange(laps) * (1 - 1e-6), laps + np.arange(512) / 256 + 1e-4)
            if (course := _peer_course(path, names, times)) is None:
                break
            first, second = np.split(course[laps:], 2)
            repeats = np.quantile(np.abs(first - second) / swings, 0.99, axis=0).max() < 0.01
            if repeats and np.all(np.abs(first.mean(axis=0) - route.mean(axis=0)) < 0.02 * swings):
                return True
        return False
    return any(_ends_as_claimed(path, names, result, horizon) for horizon in (13, 18))


def _ends_as_claimed(path, names, result, horizon):
    """At time 10^horizon. Most models are done by 10¹³, and rounding makes some drift after that."""
    runner, rows, now = peer(path, 1e-9, 1e-14), [], 0.0
    runner.selections = selections(path, names)
    for end in (ends := np.logspace(-3, horizon, 10 * (horizon + 3) + 1)):
        try:
            runner.oneStep(now, end - now, bool(now == 0))
        except RuntimeError:
            break
        rows.append(runner.getSelectedValues())
        now = end
    sizes = np.abs(rows := np.array(rows)[np.isfinite(rows).all(axis=1)])
    if result["regime"] == "transient":  # something grows through the last two decades, or has blown up
        return bool(np.any(sizes[-1] > np.maximum(3 * sizes[:-20].max(axis=0), 1e-6 * sizes.max())))
    there = np.abs(rows - result["centres"][0]) <= 1e-3 * sizes.max(axis=0) + 1e-12 * sizes.max()
    return bool(there[-10 if len(rows) == len(ends) else -1 :].all())  # the last decade, or where the solver gave up


def biomodel(path, reference):
    """The outcome, our regime, and the seconds for loading the model and finding that."""
    start = time.process_time()
    try:
        system = sctwa.System.from_sbml(path)
    except ValueError as error:
        return "refused", next((name for name in REFUSALS if name in str(error)), str(error)[:40]), 0.0
    result = sctwa.model.dynamic_regime(system).uns["regime"]
    seconds, regime = time.process_time() - start, result["regime"]
    stated, period = reference.loc[path.stem].replace("unbounded", "transient")
    if course_error(path, system) > 1e-3:
        return "another trajectory", regime, seconds
    if regime == "undetermined":
        return regime, regime, seconds
    as_stated = pd.isna(stated) or regime == stated
    if as_stated and not pd.isna(period):
        as_stated = np.isclose(result["attractors"]["period"].iloc[0], period, rtol=1e-3)
    holds = regime_holds(path, system, result)
    return "agrees" if holds and as_stated else "not as reference.csv" if holds else "not borne out", regime, seconds


def biomodels():
    sctwa.model.dynamic_regime(sctwa.systems.selkov())  # loads the compiled loops
    with tempfile.TemporaryDirectory() as folder:
        paths, rows = unpack("biomodels", folder), []
        reference = pd.read_csv(Path(folder) / "reference.csv", index_col="model")
        for path in paths:
            rows.append(row := biomodel(path, reference))
            if row[0] != "agrees" or row[2] > 3:
                print(path.stem, *row[:2], f"{row[2]:.1f} s", flush=True)
    table = pd.DataFrame(rows, columns=["outcome", "regime", "seconds"])
    print(table.value_counts(["outcome", "regime"]).to_string())
    seconds = table.query("outcome != 'refused'")["seconds"]
    report("Loading and the regime, in seconds", median=seconds.median(), longest=seconds.max())


def cascade(count):
    """Antimony text for a chain of species, each made from the last by a saturable enzyme, and lost."""
    steps = (
        f"S{k} -> S{k + 1}; V{k}*S{k}/(1 + S{k}); S{k} -> ; 0.01*S{k}; V{k} = {1 + k % 7}" for k in range(count - 1)
    )
    starts = (f"S{k} = {1 + k % 3}" for k in range(count))
    return "\n".join([*steps, *starts, f"-> S0; 0.5; S{count - 1} -> ; S{count - 1}"])


def loading():
    """A cascade of 300 species, and BioModels 595, which has 218 species in 1,490 reactions."""
    import antimony

    sctwa.model.dynamic_regime(sctwa.systems.selkov())
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / "cascade.xml", *unpack("biomodels", folder, lambda name: "0595" in name)]
        antimony.loadAntimonyString(cascade(300))
        paths[0].write_text(antimony.getSBMLString(antimony.getMainModuleName()), encoding="utf-8")
        for path in paths:
            start = time.process_time()
            system = sctwa.System.from_sbml(path)
            loaded = time.process_time() - start
            system(system.box[1])
            report(path.stem, load=loaded, with_bounds_and_field=time.process_time() - start)


if __name__ == "__main__":
    run_parts(suite, biomodels, loading)
