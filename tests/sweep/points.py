"""Sweeps one case: refuses each write of its create and of its update in turn, and judges where each run ends."""

import enum
import os
import pickle
import shutil
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from . import cloud, lag
from .cloud import Cloud, Fault, ReadAfter
from .ending import Ending
from .workspace import Ran, Workspace

HERE = Path(__file__).parent
APPLY = ("apply", "-auto-approve")
PLAN = ("plan", "-detailed-exitcode")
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
class Twin:
    """A stage without faults."""

    ending: Ending
    faults: list[Fault]
    services: set[str]


@dataclass(frozen=True)
class Life:
    """A stage with one fault: an apply, and a second one if that failed."""

    applies: list[Ran]
    differences: Counter[str]
    output: str


def sweep(case: Path, setup: Setup, initialised: Workspace) -> Swept:
    workspace = initialised.copy()
    try:
        make_givens(case, setup, workspace)
        shutil.copy(case, workspace.directory / "main.tf")
        return sweep_stages(["create", "update"], setup, workspace, Swept(case.stem))
    except BrokenCaseError as error:
        return Swept(case.stem, broken=str(error))


def make_givens(case: Path, setup: Setup, workspace: Workspace) -> None:
    """Applies the files that a line such as `# given: network role` names. Their writes are not swept."""
    lines = [line for line in case.read_text().splitlines() if line.startswith("# given:")]
    for name in " ".join(line.removeprefix("# given:") for line in lines).split():
        shutil.copy(HERE / "given" / f"{name}.tf", workspace.directory)
    if lines:
        with Cloud() as api:
            check_clean(workspace.run(api, setup.settle, *APPLY), api, "the apply of the givens")


def sweep_stages(stages: list[str], setup: Setup, workspace: Workspace, swept: Swept) -> Swept:
    if not stages:
        return swept
    stage, *later = stages
    (workspace.directory / "terraform.tfvars").write_text(f"updated = {str(stage == 'update').lower()}\n")

    def without_faults() -> tuple[Twin, Swept]:
        # The later stages start from where this twin ends, so they are swept in its fork.
        copy = workspace.copy()
        twin = run_twin(setup, copy)
        before = workspace.instances()
        swept.types[stage] = {each.type for address, each in copy.instances().items() if before.get(address) != each}
        return twin, sweep_stages(later, setup, copy, swept)

    twin, swept = in_fork(without_faults)
    cloud.load_services(twin.services)
    swept.points[:0] = [judge(stage, fault, twin, setup, workspace) for fault in twin.faults]
    return swept


def run_twin(setup: Setup, workspace: Workspace) -> Twin:
    with Cloud() as api:
        check_clean(workspace.run(api, setup.settle, *APPLY), api, "an apply without faults")
        ending = Ending.observe(api, workspace)
        faults: list[Fault] = [write for write, _ in api.accepted]
        if setup.reads:
            faults = [ReadAfter(write) for write in api.read_back]
        check_clean(workspace.run(api, setup.settle, *PLAN), api, "the plan after an apply without faults")
        return Twin(ending, faults, api.services())


def judge(stage: str, fault: Fault, twin: Twin, setup: Setup, workspace: Workspace) -> Point:
    life = in_fork(lambda: live(setup.settle, workspace.copy(), fault, twin))
    at_once = len(life.applies) == 1
    reached_engine = not at_once or lag.REQUEST_ID in life.applies[0].output

    if not life.differences:
        verdict = Verdict.CONVERGED if at_once else Verdict.SECOND_APPLY
    elif at_once and reached_engine:
        # An apply that exits 0 has promised the twin's cloud, whatever OpenTofu would have left.
        verdict = Verdict.WRONG
    else:
        peer = in_fork(lambda: live(setup.tofu, workspace.copy(), fault, twin))
        if life.differences - peer.differences or (at_once and len(peer.applies) > 1):
            verdict = Verdict.WRONG
        else:
            verdict = Verdict.HIDDEN if at_once else Verdict.AS_OPENTOFU
    return Point(stage, fault, verdict, reached_engine, sorted(life.differences), life.output)


def live(engine: Path, workspace: Workspace, fault: Fault, twin: Twin) -> Life:
    with Cloud(fault) as api:
        applies = [workspace.run(api, engine, *APPLY)]
        if not api.struck:
            raise BrokenCaseError(f"{engine.name} never sent {fault}:\n{applies[0].output}\n{api.failures}")
        if applies[0].code != 0:
            applies.append(workspace.run(api, engine, *APPLY))
        output = "\n".join(ran.output for ran in applies)

        ending = Ending.observe(api, workspace)
        differences = ending.differences(twin.ending)
        if applies[-1].code != 0:
            differences["unfinished: the second apply failed too"] += 1
        # The twin's cloud and the twin's state give the twin's plan, and a plan costs as much as an apply.
        if differences or ending.state != twin.ending.state:
            plan = workspace.run(api, engine, *PLAN)
            output += plan.output
            if plan.code != 0:
                differences["unfinished: the next plan is not empty"] += 1
        return Life(applies, differences, output)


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
