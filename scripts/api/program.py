"""The program's flags and routes, without the sentences that describe them."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

# The routes that the OpenAPI description leaves out.
ROUTERS = ["querier/src/server/bullet/mod.rs", "pubsub-rest/src/broker/routes.rs"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("QUERIER_")}


def flags(program: Path, *command: str) -> list[str]:
    text = subprocess.check_output([program, *command, "-h"], env=ENVIRONMENT, text=True)
    # A description may start on the line below its flag.
    listed = re.sub(r"\n {10}", "  ", text.partition("\nExamples:")[0])
    lines = [" ".join(["querier", *command]) + ":"]
    for flag, description in re.findall(r"^ {2,6}([-<\[].*?)(?:  +(.*))?$", listed, re.MULTILINE):
        facts = re.findall(r"\[(?:env|default|possible values|alias|aliases): .*?]", description)
        lines.append(" ".join([f"    {flag}", *facts]))
    for name in re.findall(r"^  (\w+)", text.partition("Commands:\n")[2].partition("\n\n")[0], re.MULTILINE):
        lines += flags(program, *command, name) if name != "help" else []
    return lines


def routes(root: Path, program: Path) -> list[str]:
    lines = list(leaves(openapi(program)))
    for router in ROUTERS:
        for path, handlers in re.findall(r'\.route\("(.*?)", (.*)', (root / router).read_text()):
            lines += [f"{verb.upper()} {path}" for verb in re.findall(r"\b(get|put|post|patch|delete)\(", handlers)]
    return lines


def openapi(program: Path) -> object:
    command: list[str | Path] = [program, "serve", "--listen=127.0.0.1:0"]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            announcement = next(line for line in server.stderr or [] if "listening on " in line)
            connection = HTTPConnection("127.0.0.1", int(announcement.rpartition(":")[2]))
            connection.request("GET", "/openapi.json")
            description = json.load(connection.getresponse())
        finally:
            server.kill()
    return {**description["paths"], **description["components"]["schemas"]}


def leaves(value: object, *path: str) -> Iterator[str]:
    """A line for each innermost value, after the keys that lead to it."""
    if isinstance(value, dict):
        inner = {key: each for key, each in value.items() if not is_prose(key, each)}
        if not any(isinstance(each, dict) or is_parameters(key) for key, each in inner.items()):
            yield " ".join([*path, json.dumps(inner)])
            return
        for key, each in inner.items():
            named = {one["name"]: one for one in each} if is_parameters(key) else each
            yield from leaves(named, *path, key)
    else:
        yield " ".join([*path, json.dumps(value)])


def is_parameters(key: str) -> bool:
    return key == "parameters"


def is_prose(key: str, value: object) -> bool:
    return key in ("description", "summary", "operationId", "name") and isinstance(value, str)
