"""How the processor time of a command grows with ten times the input, for shapes that invite a scan for each instance.

Usage: shapes.py SETTLE [SHAPE...]
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RUNS = int(os.environ.get("RUNS", "3"))
APPLY = ["apply", "-auto-approve"]
SIM = """
terraform {
  required_providers {
    sim = { source = "settle/sim" }
  }
}
variable "lost" { default = 0 }
provider "sim" {
  lag_seconds     = 0
  latency_seconds = 0
  rate_limit      = 1000000
  lost_reply_rate = var.lost
}
"""


@dataclass
class Case:
    """A directory that a shape prepares."""

    settle: str
    root: Path
    size: int

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(text)

    def run(self, args: list[str], code: int = 0) -> float:
        """Gives the processor time."""
        quiet = subprocess.DEVNULL
        environment = {"HOME": str(self.root), "PATH": os.environ["PATH"]}
        child = subprocess.Popen([self.settle, *args], cwd=self.root, env=environment, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != code:
            sys.exit(f"settle {args[0]} exited with {child.returncode}, not {code}")
        return usage.ru_utime + usage.ru_stime


def block(kind: str, name: str, *lines: str) -> str:
    return f'resource "{kind}" "{name}" {{\n' + "".join(f"  {line}\n" for line in lines) + "}\n"


def data(name: str, *lines: str) -> str:
    return block("terraform_data", name, *lines)


def buckets(size: int) -> str:
    return SIM + block("sim_bucket", "b", f"count = {size}", 'name = "b${count.index}"')


def errors(case: Case, *flags: str) -> float:
    case.write("main.tf", "".join(data(f"r{i}", f"input = var.missing{i}") for i in range(case.size)))
    return case.run(["validate", *flags], 1)


def checks(case: Case) -> float:
    check = 'check "c{0}" {{\n  assert {{\n    condition = var.n < 0\n    error_message = "No {0}."\n  }}\n}}\n'
    case.write("main.tf", 'variable "n" { default = 1 }\n' + "".join(map(check.format, range(case.size))))
    return case.run(["plan"])


def doubts(case: Case) -> float:
    case.write("main.tf", buckets(case.size))
    case.run([*APPLY, "-var=lost=1", "-strategy=strict"], 1)
    return case.run(APPLY)


def doubts_command(case: Case) -> float:
    case.write("main.tf", buckets(case.size))
    case.run([*APPLY, "-var=lost=1", "-strategy=strict"], 1)
    return case.run(["doubts", "import", "-all", "-auto-approve"])


def addresses(case: Case) -> list[str]:
    case.write("main.tf", data("a", f"count = {case.size * 2}"))
    return [f"terraform_data.a[{i}]" for i in range(case.size)]


def flags(case: Case, flag: str) -> float:
    named = addresses(case)
    case.run(APPLY)
    return case.run(["plan", *(f"{flag}={address}" for address in named)])


def target_file(case: Case) -> float:
    case.write("main.tf", "".join(data(f"r{i}") for i in range(case.size * 2)))
    case.write("targets", "".join(f"terraform_data.r{i}\n" for i in range(case.size)))
    return case.run([*APPLY, "-target-file=targets"])


def destroy_buckets(case: Case) -> float:
    contents = block(
        "sim_bucket_object", "o", f"count = {case.size}", 'key = "k"', "bucket = sim_bucket.b[count.index].id"
    )
    case.write("main.tf", buckets(case.size) + contents)
    case.run(APPLY)
    return case.run(["destroy", "-auto-approve"])


def reversed_dependency(case: Case) -> float:
    case.write("main.tf", f'module "m" {{\n  source = "./m"\n  count = {case.size}\n}}\n')

    def pair(first: str, then: str, generation: int) -> str:
        replace = f"triggers_replace = {generation}"
        late = "lifecycle { create_before_destroy = true }"
        return data(first, replace, late) + data(then, replace, late, f"input = terraform_data.{first}.id")

    case.write("m/main.tf", pair("a", "b", 1))
    case.run(APPLY)
    case.write("m/main.tf", pair("b", "a", 2))
    return case.run(APPLY)


def deferred(case: Case) -> float:
    later = (data(f"r{i}", "count = length(terraform_data.first.id) > 0 ? 1 : 0") for i in range(case.size))
    case.write("main.tf", data("first") + "".join(later))
    return case.run(APPLY)


def moved(case: Case) -> float:
    case.write("main.tf", data("a", f"count = {case.size}"))
    case.run(APPLY)
    move = 'moved {{\n  from = terraform_data.a[{0}]\n  to = terraform_data.b["{0}"]\n}}\n'
    keys = f"for_each = toset({json.dumps([str(i) for i in range(case.size)])})"
    case.write("main.tf", data("b", keys) + "".join(map(move.format, range(case.size))))
    return case.run(APPLY)


def imports(case: Case) -> float:
    each = 'import {{\n  to = terraform_data.r{0}\n  id = "{0}"\n}}\n'
    case.write("main.tf", "".join(each.format(i) + data(f"r{i}") for i in range(case.size)))
    return case.run(APPLY)


def removed(case: Case) -> float:
    case.write("main.tf", "".join(data(f"r{i}") for i in range(case.size)))
    case.run(APPLY)
    each = "removed {{\n  from = terraform_data.r{0}\n  lifecycle {{ destroy = true }}\n}}\n"
    case.write("main.tf", "".join(map(each.format, range(case.size))))
    return case.run(APPLY)


def blocks(case: Case) -> float:
    pairs = (data(f"a{i}") + data(f"b{i}", f"input = terraform_data.a{i}.id") for i in range(case.size // 2))
    case.write("main.tf", "".join(pairs))
    return case.run(APPLY) + case.run(["plan"]) + case.run(["destroy", "-auto-approve"])


# Each with its larger size.
SHAPES: dict[str, tuple[int, Callable[[Case], float]]] = {
    "errors": (10_000, errors),
    "errors-json": (10_000, lambda case: errors(case, "-json")),
    "failing-checks": (5000, checks),
    "adopted-doubts": (5000, doubts),
    "imported-doubts": (5000, doubts_command),
    "target-flags": (2500, lambda case: flags(case, "-target")),
    "replace-flags": (2500, lambda case: flags(case, "-replace")),
    "target-file": (2500, target_file),
    "destroyed-buckets": (5000, destroy_buckets),
    "reversed-dependency": (2000, reversed_dependency),
    "deferred-blocks": (5000, deferred),
    "moved-blocks": (5000, moved),
    "import-blocks": (5000, imports),
    "removed-blocks": (5000, removed),
    "separate-blocks": (5000, blocks),
}


def least_time(settle: str, shape: Callable[[Case], float], size: int) -> float:
    times = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as root:
            times.append(shape(Case(settle, Path(root), size)))
    return min(times)


def main() -> None:
    settle, *names = sys.argv[1:]
    print("| Shape | Size | A tenth of it | All of it | Growth |\n|---|---|---|---|---|")
    for name in names or SHAPES:
        size, shape = SHAPES[name]
        small, large = (least_time(os.path.abspath(settle), shape, each) for each in (size // 10, size))
        print(f"| `{name}` | {size:,} | {small:.3f} s | {large:.3f} s | {large / small:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
