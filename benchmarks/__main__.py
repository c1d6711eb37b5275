"""Runs the benchmarks one after another, and prints each one's figures as JSON."""

import argparse
import importlib
import json

_ALL = ("offline", "growth", "delivery", "fleet", "large")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(_ALL)}; the default is all")
names = parser.parse_args().names or _ALL
if unknown := set(names) - set(_ALL):
    parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
for name in names:
    figures = importlib.import_module(f"benchmarks.{name}").measure()
    print(json.dumps({name: {figure: round(value, 2) for figure, value in figures.items()}}, indent=2), flush=True)
