"""Masks what differs between two runs without faults: ids, times and tokens."""

import re
from collections.abc import Sequence
from typing import Any

from moto.moto_api._internal import mock_random

# The shortest id that moto draws. Shorter words would match what it drew by chance.
ID_LENGTH = 7

TIME = re.compile(
    r"\d{4}-\d\d-\d\d[T -]\d\d[:-]\d\d[\d:.+Z]*|\w{3}, \d\d \w{3} \d{4} [\d:]+ GMT|\b[12]\d{9}(\d{3}|\.\d+)?\b"
)
TOKEN = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(terraform-|tf)\d{18}\w{8}|-----BEGIN.*-----"
    r"|(?<=_)[0-9a-f]{32}|\b[0-9a-f]{26}\b",
    re.DOTALL,
)
WORD = re.compile(f"[A-Za-z0-9]{{{ID_LENGTH},}}")

# Every character that moto has drawn. Its ids have many forms, but most are made of these.
drawn: list[str] = []


def watch_moto() -> None:
    choose = mock_random.choice

    def choice(options: Sequence[Any]) -> Any:
        chosen = choose(options)
        drawn.append(str(chosen))
        return chosen

    mock_random.choice = choice
    mock_random.choices = lambda options, k: [choice(options) for _ in range(k)]


class Mask:
    """Writes an id that the state holds as its address, so that a reference to another object still differs."""

    def __init__(self, ids: dict[str, str]) -> None:
        self.drawn = "".join(drawn).lower()
        self.addresses: dict[str, str] = {}
        for address, id_ in sorted(ids.items()):
            if self.anonymous(id_) != id_:
                self.addresses.setdefault(id_, address)
        self.longest_first = sorted(self.addresses, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for id_ in self.longest_first:
            text = text.replace(id_, f"<{self.addresses[id_]}>")
        return self.anonymous(text)

    def anonymous(self, text: str) -> str:
        text = TIME.sub("<time>", TOKEN.sub("<id>", text))
        return WORD.sub(lambda word: "<id>" if word[0][-ID_LENGTH:].lower() in self.drawn else word[0], text)
