"""Sweeps one case: refuses each write of its create and of its update in turn, and judges where each run ends."""

import enum
import os
import pickle
import shutil
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from . import cloud, lag
from .cloud import Cloud, Fault, ReadAfter, Write
from .ending import Ending
from .workspace import Ran, Workspace

HERE = Path(__file__).parent
T = TypeVar("T")


class BrokenCaseError(Exception):
    """The case cannot be judged, whatever the engine does."""


class Verdict(enum.Enum):
    CONVERGED = "converged in one apply"
    SECOND_APPLY = "ended right after a second apply"
    AS_OPENTOFU = "stopped, and a second apply ended no worse than OpenTofu's"
    HIDDEN = "ended as with OpenTofu, since the provider hid the refusal"
    WRONG = "ended wrong"


@dataclass(frozen=True)
class Setup:
    settle: Path
    tofu: Path
    # Refuse the read after each write, and not the write.
    reads: bool


@dataclass(frozen=True)
class Point:
    stage: str
    fault: Fault
    verdict: Verdict
    # False if the provider sent the write again by itself, or ignored the error.
    reached_engine: bool
    differences: list[str]
    output: str


@dataclass
class Swept:
    case: str
    points: list[Point] = field(default_factory=list)
    # The resource types that each stage wrote.
    types: dict[str, set[str]] = field(default_factory=dict)
    broken: str | None = None


@dataclass(frozen=True)
class Life:
    """An apply, a second one if that failed, and a plan."""

    applies: list[Ran]
    writes: list[Write]
    read_back: list[Write]
    ending: Ending
    services: list[str]


def sweep(case: Path, setup: Setup, initialised: Workspace) -> Swept:
    swept = Swept(case.stem)
    workspace = initialised.copy()
    try:
        make_givens(case, setup, workspace)
        shutil.copy(case, workspace.directory / "main.tf")
        for stage in ("create", "update"):
            (workspace.directory / "terraform.tfvars").write_text(f"updated = {str(stage == 'update').lower()}\n")
            sweep_stage(stage, setup, workspace, swept)
    except BrokenCaseError as error:
        swept.broken = str(error)
    return swept


def make_givens(case: Path, setup: Setup, workspace: Workspace) -> None:
    """Applies the files that a line such as `# given: network role` names. Their writes are not swept."""
    lines = [line for line in case.read_text().splitlines() if line.startswith("# given:")]
    for name in " ".join(line.removeprefix("# given:") for line in lines).split():
        shutil.copy(HERE / "given" / f"{name}.tf", workspace.directory)
    if lines:
        with Cloud() as api:
            check_clean(workspace.run(api, setup.settle, "apply", "-auto-approve"), api, "the apply of the givens")


def sweep_stage(stage: str, setup: Setup, workspace: Workspace, swept: Swept) -> None:
    """Leaves the cloud and the workspace as the stage leaves them without faults."""
    twin = in_fork(lambda: live(setup.settle, workspace.copy(), None))
    cloud.load_services(twin.services)
    faults = map(ReadAfter, twin.read_back) if setup.reads else twin.writes
    swept.points += [judge(stage, fault, twin, setup, workspace) for fault in faults]

    before = workspace.instances()
    again = live(setup.settle, workspace, None)
    if noise := again.ending.differences(twin.ending):
        raise BrokenCaseError("two runs without faults differ:\n" + "\n".join(sorted(noise)))
    swept.types[stage] = {each.type for address, each in workspace.instances().items() if before.get(address) != each}


def judge(stage: str, fault: Fault, twin: Life, setup: Setup, workspace: Workspace) -> Point:
    life = in_fork(lambda: live(setup.settle, workspace.copy(), fault))
    differences = life.ending.differences(twin.ending)
    at_once = len(life.applies) == 1
    reached_engine = not at_once or lag.REQUEST_ID in life.applies[0].output

    if not differences:
        verdict = Verdict.CONVERGED if at_once else Verdict.SECOND_APPLY
    elif at_once and reached_engine:
        # An apply that exits 0 has promised the twin's cloud, whatever OpenTofu would have left.
        verdict = Verdict.WRONG
    else:
        peer = in_fork(lambda: live(setup.tofu, workspace.copy(), fault))
        if differences - peer.ending.differences(twin.ending) or (at_once and len(peer.applies) > 1):
            verdict = Verdict.WRONG
        else:
            verdict = Verdict.HIDDEN if at_once else Verdict.AS_OPENTOFU

    output = "\n".join(ran.output for ran in [*life.applies, life.ending.next_plan])
    return Point(stage, fault, verdict, reached_engine, sorted(differences), output)


def live(engine: Path, workspace: Workspace, refuse: Fault | None) -> Life:
    with Cloud(refuse) as api:
        applies = [workspace.run(api, engine, "apply", "-auto-approve")]
        if refuse is None:
            check_clean(applies[0], api, "an apply without faults")
        elif not api.struck:
            raise BrokenCaseError(f"{engine.name} never sent {refuse}:\n{applies[0].output}\n{api.failures}")
        if applies[0].code != 0:
            applies.append(workspace.run(api, engine, "apply", "-auto-approve"))

        next_plan = workspace.run(api, engine, "plan", "-detailed-exitcode")
        if refuse is None:
            check_clean(next_plan, api, "the plan after an apply without faults")
        writes = [write for write, _ in api.accepted]
        return Life(applies, writes, api.read_back, Ending.observe(api, workspace, next_plan), cloud.loaded_services())


def check_clean(ran: Ran, api: Cloud, what: str) -> None:
    if ran.code != 0:
        raise BrokenCaseError("\n".join([f"{what} exited with {ran.code}:", ran.output, *set(api.failures)]))


def in_fork(work: Callable[[], T]) -> T:
    """Runs `work` on a copy of the cloud, which is then thrown away."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(outcome(work), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        result: T | BrokenCaseError = pickle.load(pipe)
    os.waitpid(child, 0)
    if isinstance(result, BrokenCaseError):
        raise result
    return result


def outcome(work: Callable[[], T]) -> T | BrokenCaseError:
    try:
        return work()
    except BrokenCaseError as error:
        return error
    except Exception:
        return BrokenCaseError(traceback.format_exc())
