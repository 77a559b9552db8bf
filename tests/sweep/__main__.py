"""The command: runs the cases side by side, and reports."""

import argparse
import functools
import gc
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from . import cloud, moto_gaps, noise
from .points import HERE, Setup, Swept, Verdict, sweep
from .workspace import Workspace

LEAST_CONVERGED = 0.9
SHOWN_DIFFERENCES = 4
SHOWN_WIDTH = 200


def main() -> int:
    cases = {file.stem: file for file in sorted((HERE / "cases").glob("*.tf"))}
    parser = argparse.ArgumentParser(prog="scripts/sweep")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="names in tests/sweep/cases; the default is all")
    parser.add_argument("--settle", type=Path, required=True, help="the binary to judge")
    parser.add_argument("--peers", type=Path, required=True, help="what scripts/install-peers prints")
    parser.add_argument("--reads", action="store_true", help="throttle the read after each write instead")
    parser.add_argument("--rules", type=Path, help="a settle.hcl to use, to try a mark without a build")
    parser.add_argument("--jobs", type=int, default=2 * (os.cpu_count() or 1), help="how many cases run at a time")
    parser.add_argument("--verbose", action="store_true", help="show every difference, and the engine's output")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in cases]:
        parser.error(f"no case is called {', '.join(unknown)}. There are: {', '.join(cases)}")

    setup = Setup(options.settle.resolve(), options.peers.resolve() / "env/bin/tofu", options.reads)
    moto_gaps.mend()
    noise.watch_moto()
    cloud.load_services(["ec2", "iam"])
    gc.freeze()  # Or a collection in each fork would copy all of moto's pages.

    results = []
    with tempfile.TemporaryDirectory(prefix="settle-sweep-") as scratch:
        workspace = initialise(Path(scratch), setup, options.peers.resolve() / "mirror", options.rules)
        run = functools.partial(sweep, setup=setup, initialised=workspace)
        # A new process for each case gives it an empty cloud.
        with multiprocessing.get_context("fork").Pool(options.jobs, maxtasksperchild=1) as pool:
            for swept in pool.imap_unordered(run, [cases[name] for name in options.cases or cases]):
                report_case(swept, options.verbose)
                results.append(swept)
    return 0 if report_totals(results) else 1


def initialise(scratch: Path, setup: Setup, mirror: Path, rules: Path | None) -> Workspace:
    workspace = Workspace(scratch / "initialised")
    workspace.directory.mkdir()
    shutil.copy(HERE / "given/provider.tf", workspace.directory)
    if rules:
        shutil.copy(rules, workspace.directory / "settle.hcl")
    with cloud.Cloud() as api:
        ran = workspace.run(api, setup.settle, "init", f"-plugin-dir={mirror}")
    if ran.code != 0:
        sys.exit(ran.output)
    return workspace


def report_case(swept: Swept, verbose: bool) -> None:
    if swept.broken:
        print(f"{swept.case}: could not be swept: {swept.broken}")
    for point in swept.points:
        if point.verdict is Verdict.CONVERGED:
            continue
        print(f"{swept.case} {point.stage} {point.fault}: {point.verdict.value}")
        if verbose:
            print(*point.differences, point.output, sep="\n")
        else:
            for difference in point.differences[:SHOWN_DIFFERENCES]:
                print(f"    {difference[:SHOWN_WIDTH]}")
    sys.stdout.flush()


def report_totals(results: list[Swept]) -> bool:
    """Returns whether the sweep passed."""
    points = [point for swept in results for point in swept.points]
    created = {name for swept in results for name in swept.types.get("create", ())}
    updated = {name for swept in results for name in swept.types.get("update", ())}
    print(f"\n{len(points)} points in {len(results)} cases: {len(created)} types created, {len(updated)} updated")

    verdicts = Counter(point.verdict for point in points)
    reached = Counter(point.verdict for point in points if point.reached_engine)
    print("  all  reached the engine")
    for verdict in Verdict:
        print(f"{verdicts[verdict]:5} {reached[verdict]:5}  {verdict.value}")

    failures = [f"{swept.case} could not be swept" for swept in results if swept.broken]
    if verdicts[Verdict.WRONG]:
        failures.append(f"{verdicts[Verdict.WRONG]} ended wrong")
    if verdicts[Verdict.CONVERGED] < LEAST_CONVERGED * len(points):
        failures.append(f"under {LEAST_CONVERGED:.0%} converged in one apply")
    print(f"Failed: {'; '.join(failures)}." if failures else "Passed.")
    return not failures


if __name__ == "__main__":
    sys.exit(main())
