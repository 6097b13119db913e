"""Writes api/: the public items of each crate, the program's flags and the routes. With --check it only compares.

Run it as `python3 scripts/api [--check] PROGRAM`, with a querier that has every feature.
"""

import argparse
import difflib
import sys
from pathlib import Path

from crates import items_of_crates
from program import flags, routes

ROOT = Path(__file__).resolve().parents[2]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/api", description=__doc__)
    parser.add_argument("--check", action="store_true", help="show what differs, and change nothing")
    parser.add_argument("program", type=Path)
    options = parser.parse_args()
    program, differs = options.program.resolve(), False
    listings = {**items_of_crates(ROOT), "flags": flags(program), "routes": routes(ROOT, program)}
    for name, lines in listings.items():
        path = ROOT / "api" / f"{name}.txt"
        if not options.check:
            path.write_text("".join(f"{line}\n" for line in lines))
        for line in difflib.unified_diff(path.read_text().splitlines(), lines, str(path), "now", lineterm=""):
            print(line)
            differs = True
    if differs:
        print("\nThe API has changed. If that breaks no user, run this again without --check.", file=sys.stderr)
    return int(differs)


sys.exit(main())
