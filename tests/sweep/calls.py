"""Tells which operation of which AWS service a request is, and what it carries."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from moto.core.utils import get_service_model
from werkzeug import Request

READ_VERBS = ("Describe", "Get", "Head", "List", "Search", "Validate")

# The name that a request is signed with, where botocore files the service under another.
MODEL_NAMES = {"elasticfilesystem": "efs"}


@dataclass(frozen=True)
class Call:
    service: str
    operation: str
    protocol: str
    # Each value in the body, with the last part of its name.
    arguments: tuple[tuple[str, str], ...]

    @property
    def name(self) -> str:
        return f"{self.service}:{self.operation}"

    @property
    def is_write(self) -> bool:
        return not self.operation.startswith(READ_VERBS)


def identify(request: Request, body: bytes) -> Call:
    scope = re.search(r"/([\w-]+)/aws4_request", request.headers.get("Authorization", ""))
    if scope is None:
        raise ValueError(f"{request.method} {request.url} is not signed")
    service = scope[1]
    if service == "apigateway" and request.path.startswith("/v2/"):
        service = "apigatewayv2"

    if target := request.headers.get("X-Amz-Target"):
        return Call(service, target.rpartition(".")[2], "json", document_arguments(body))
    if request.mimetype == "application/x-www-form-urlencoded":
        form = dict(parse_qsl(body.decode()))
        operation = form.pop("Action")
        del form["Version"]
        arguments = tuple((re.sub(r"(\.member|\.\d+)+$", "", key).rpartition(".")[2], form[key]) for key in form)
        return Call(service, operation, "ec2" if service == "ec2" else "query", arguments)

    model = get_service_model(MODEL_NAMES.get(service, service))
    return Call(service, rest_operation(model, request), model.protocol, document_arguments(body))


def rest_operation(model: Any, request: Request) -> str:
    """Of the operations whose method, path and query fit, the one that asks for the most."""
    if "x-id" in request.args:
        return request.args["x-id"]
    fits = []
    for name in model.operation_names:
        http = model.operation_model(name).http
        path, _, query = http["requestUri"].partition("?")
        keys = [key for key, _ in parse_qsl(query, keep_blank_values=True)]
        if http["method"] != request.method or any(key not in request.args for key in keys):
            continue
        pattern = re.sub(r"\{\w+\}", "[^/]+", re.sub(r"\{\w+\+\}", ".+", path.rstrip("/")))
        # An ARN in the path holds slashes, which only the path as it was sent has escaped.
        if re.fullmatch(pattern, request.environ["RAW_URI"].partition("?")[0].rstrip("/")):
            fits.append((len(keys), len(re.sub(r"\{.*?\}", "", path)), name))
    if not fits:
        raise ValueError(f"{request.method} {request.url} is no operation of {model.service_name}")
    return str(max(fits)[2])


def document_arguments(body: bytes) -> tuple[tuple[str, str], ...]:
    with contextlib.suppress(ValueError):
        return tuple(leaves("body", json.loads(body)))
    with contextlib.suppress(ElementTree.ParseError):
        return tuple((node.tag.rpartition("}")[2], node.text) for node in ElementTree.XML(body).iter() if node.text)
    return (("body", body.decode(errors="replace")),) if body else ()


def leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(name, item)
    else:
        yield name, str(value)
