"""Reads what the cloud holds from moto's own models, and so depends on neither the engine nor the provider's read."""

import datetime
import enum
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from moto.core.base_backend import BackendDict, BaseBackend

from .noise import Mask

# Fields that hold chance, history or moto's own workings.
IGNORED_FIELDS = {"account_id", "partition", "region_name", "key_material", "_default_rule", "_idempotency_tokens"}
IGNORED_FIELDS_OF = {
    "AccessKey": {"secret_access_key"},
    "Cluster": {"endpoint"},
    "ElasticAddress": {"public_ip"},
    "Instance": {"_private_ips"},
    "NatGateway": {"address_set", "private_ip"},
    "NetworkInterface": {"mac_address", "private_ip_address", "private_ip_addresses", "public_ip"},
    "RDSBackend": {"events"},
    "Subnet": {"_subnet_ips", "_unused_ips"},
    "TaggingService": {"key_name", "tag_name", "value_name"},
}


def is_deleted(model: object) -> bool:
    """AWS goes on listing some objects for a while after their delete, and moto also what belonged to an instance."""
    if type(model).__name__ == "Reservation":
        return all(is_deleted(instance) for instance in getattr(model, "instances", []))
    if type(model).__name__ == "NetworkInterface":
        return is_deleted(getattr(model, "instance", None))
    state = getattr(model, "state", None)
    return state in ("terminated", "deleted") or getattr(model, "status", None) == "INACTIVE"


@dataclass(frozen=True)
class Holdings:
    # How many objects there are of each of moto's classes.
    objects: Counter[str]
    # A `path = value` line for each value.
    facts: Counter[str]


def read(mask: Mask, deleted: set[str]) -> Holdings:
    """`deleted` has the ids that deletes have named. moto keeps their tags, which AWS does not."""
    reader = Reader(mask, deleted)
    for service in BackendDict._instances:
        for _, _, backend in service.iter_backends():
            reader.visit_fields(service.service_name, backend)
    # moto makes one of these for each service that is so much as asked.
    objects = Counter(name for name in reader.classes.values() if name != "TaggingService")
    return Holdings(objects, reader.facts)


class Reader:
    def __init__(self, mask: Mask, deleted: set[str]) -> None:
        self.mask = mask
        self.deleted = deleted
        self.facts: Counter[str] = Counter()
        self.classes: dict[int, str] = {}
        self.ancestors: list[int] = []

    def visit(self, path: str, value: object) -> None:
        if value is None or isinstance(value, BaseBackend | datetime.date) or id(value) in self.ancestors:
            return
        if isinstance(value, str | bytes | int | float | enum.Enum):
            self.facts[f"{path} = {self.mask(str(value))}"] += 1
        elif isinstance(value, Mapping):
            for key, item in value.items():
                if not (path.endswith(".tags") and key in self.deleted):
                    self.visit(f"{path}[{self.mask(str(key))}]", item)
        elif isinstance(value, list | tuple | set):
            for item in value:
                self.visit_member(path, item)
        elif type(value).__module__.startswith("moto.") and not is_deleted(value):
            self.classes[id(value)] = type(value).__name__
            self.visit_fields(path, value)

    def visit_member(self, path: str, member: object) -> None:
        """The order in a list is left to chance, so each member is one fact, which keeps its values together."""
        outer, self.facts = self.facts, Counter()
        self.visit("", member)
        inner, self.facts = self.facts, outer
        if inner:
            self.facts[f"{path} has {'; '.join(sorted(inner.elements()))}"] += 1

    def visit_fields(self, path: str, model: object) -> None:
        self.ancestors.append(id(model))
        for name, value in getattr(model, "__dict__", {}).items():
            if name not in IGNORED_FIELDS and name not in IGNORED_FIELDS_OF.get(type(model).__name__, ()):
                self.visit(f"{path}.{name}", value)
        self.ancestors.pop()
