"""Where an apply left the cloud and the state, and how that differs from its twin without faults."""

from collections import Counter
from dataclasses import dataclass

from . import holdings
from .cloud import Cloud
from .noise import Mask
from .workspace import Ran, Workspace


@dataclass(frozen=True)
class Ending:
    held: holdings.Holdings
    addresses: frozenset[str]
    # Every argument of an accepted write. It shows what neither a read nor moto keeps, such as a password.
    carried: frozenset[str]
    next_plan: Ran

    @staticmethod
    def observe(cloud: Cloud, workspace: Workspace, next_plan: Ran) -> "Ending":
        instances = workspace.instances()
        mask = Mask({address.split()[0]: each.id for address, each in instances.items()})
        carried = (f"{name} = {mask.anonymous(value)}" for _, call in cloud.accepted for name, value in call.arguments)
        return Ending(holdings.read(mask), frozenset(instances), frozenset(carried), next_plan)

    def differences(self, twin: "Ending") -> Counter[str]:
        found: Counter[str] = Counter()
        found.update(f"lost object: the state lacks {address}" for address in twin.addresses - self.addresses)
        found.update(f"wrong state: it has {address}" for address in self.addresses - twin.addresses)
        found.update(f"duplicate: one more {kind}" for kind in (self.held.objects - twin.held.objects).elements())
        found.update(f"wrong cloud: it lacks {fact}" for fact in (twin.held.facts - self.held.facts).elements())
        found.update(f"wrong cloud: it has {fact}" for fact in (self.held.facts - twin.held.facts).elements())
        found.update(f"wrong cloud: no accepted write carried {each}" for each in twin.carried - self.carried)
        if self.next_plan.code != 0:
            found["unfinished: the next plan is not empty"] += 1
        return found
