"""The public items of the crates, as rustdoc's pages show them.

The pages need no nightly toolchain, and unlike rustdoc's JSON they include what `querier` takes from its inner crates.
"""

import html
import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

PUBSUBS = ["core", "connect", "drpc", "kafka", "pulsar", "rest", "sqlite"]
CRATES = ["querier", *(f"pubsub-{name}" for name in PUBSUBS)]
# The other auto traits come and go with Rust's versions.
AUTO_TRAITS = re.compile(r" !?(Send|Sync|Unpin) for ")
ASYNC_METHOD = re.compile(
    r"fn (?P<name>\w+)<'life0[^>]*>\((?P<arguments>[^)]*)\) -> Pin<Box<dyn Future<Output = (?P<output>.*)> \+ Send"
    r" \+ 'async_trait>>\s+where[^;{]*'async_trait"
)
SECTION = re.compile(r'<h2 id="([^"]+)" class="[^"]*section-header')
HEADER = re.compile(r'<h[34] class="code-header">(.*?)</h[34]>', re.DOTALL)


def items_of_crates(root: Path) -> dict[str, list[str]]:
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=root)
    pages = Path(json.loads(metadata)["target_directory"]) / "doc"
    command = ["cargo", "doc", "--locked", "--workspace", "--all-features", "--no-deps", "--lib"]
    subprocess.run(command, cwd=root, env={**os.environ, "RUSTDOCFLAGS": "-D warnings"}, check=True)
    # All that `pubsub-connect` has besides these is described with the crate that it comes from.
    described = {"pubsub-connect": {"Registry", "connect"}}
    return {crate: list(items(pages / crate.replace("-", "_"), described.get(crate))) for crate in CRATES}


def items(folder: Path, described: set[str] | None) -> Iterator[str]:
    for index in sorted(folder.rglob("index.html")):
        reexports = dict(sections(index.read_text())).get("reexports", "")
        yield from (plain(code) for code in re.findall(r"<code>(.*?)</code>", reexports))
    for link, name in re.findall(r'<li><a href="([^"]+)">(.*?)</a>', (folder / "all.html").read_text()):
        if link.startswith("#"):
            continue
        yield plain(name)
        if described is None or name in described:
            yield from (f"    {line}" for line in describe((folder / link).read_text()))


def describe(page: str) -> Iterator[str]:
    declaration = re.findall(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL)[0]
    declaration = re.sub(r"<summary.*?</summary>", "", declaration)
    declaration = html.unescape(re.sub(r"<[^>]*>", "", declaration.replace("<div", " <div")))
    declaration = re.sub(r"(#\[non_exhaustive]) *", r"\1 ", ASYNC_METHOD.sub(as_written, declaration))
    yield from (line.rstrip() for line in declaration.splitlines() if line.strip())
    for name, section in sections(page):
        headers = [plain(header) for header in HEADER.findall(section)]
        if name == "implementations":
            yield from (header if header.startswith("impl") else f"    {header}" for header in headers)
        elif name in ("trait-implementations", "foreign-impls"):
            yield from sorted(header for header in headers if header.startswith("impl") and "Structural" not in header)
        elif name == "synthetic-implementations":
            yield from filter(AUTO_TRAITS.search, headers)


def as_written(method: re.Match[str]) -> str:
    """A method of a trait, without what `async_trait` has made of it."""
    arguments = re.sub(r"'life\d ", "", " ".join(method["arguments"].split())).removesuffix(",")
    return f"async fn {method['name']}({arguments}) -> {method['output']}"


def sections(page: str) -> Iterator[tuple[str, str]]:
    parts = SECTION.split(page)
    return zip(parts[1::2], parts[2::2], strict=True)


def plain(markup: str) -> str:
    """On one line."""
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).split())
    return text.replace("( ", "(").replace(", )", ")").removesuffix(" ⓘ").removesuffix(",")
