"""Where an apply left the cloud and the state, and how that differs from its twin without faults."""

import re
from collections import Counter
from dataclasses import dataclass

from . import holdings
from .cloud import Cloud
from .noise import Mask
from .workspace import Workspace


@dataclass(frozen=True)
class Ending:
    held: holdings.Holdings
    # The attributes of each address.
    state: dict[str, str]
    # Every argument of an accepted write. It shows what neither a read nor moto keeps, such as a password.
    carried: frozenset[str]

    @staticmethod
    def observe(cloud: Cloud, workspace: Workspace) -> "Ending":
        instances = workspace.instances()
        mask = Mask({address.split()[0]: each.id for address, each in instances.items()})
        state = {address: mask(each.attributes) for address, each in instances.items()}
        # A rule can be revoked by its id or by its contents, and the holdings show that it has gone.
        writes = [call for _, call in cloud.accepted if ":Revoke" not in call.name]
        carried = (f"{name} = {mask.anonymous(value)}" for call in writes for name, value in call.arguments)
        deletes = [call for _, call in cloud.accepted if re.search(":(Delete(?!Tags)|Terminate)", call.name)]
        deleted = {value for call in deletes for _, value in call.arguments} - {each.id for each in instances.values()}
        return Ending(holdings.read(mask, deleted), state, frozenset(carried))

    def differences(self, twin: "Ending") -> Counter[str]:
        found: Counter[str] = Counter()
        found.update(f"lost object: the state lacks {address}" for address in twin.state.keys() - self.state.keys())
        found.update(f"wrong state: it has {address}" for address in self.state.keys() - twin.state.keys())
        found.update(f"duplicate: one more {kind}" for kind in (self.held.objects - twin.held.objects).elements())
        found.update(f"wrong cloud: it lacks {fact}" for fact in (twin.held.facts - self.held.facts).elements())
        found.update(f"wrong cloud: it has {fact}" for fact in (self.held.facts - twin.held.facts).elements())
        found.update(f"wrong cloud: no accepted write carried {each}" for each in twin.carried - self.carried)
        return found
