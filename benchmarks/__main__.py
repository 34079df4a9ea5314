"""`make bench`: every timing in docs/benchmarks.md. Name sections to run just those, as in `make bench ARGS=engine`."""

import importlib
import sys

from benchmarks.timing import print_rows

SECTIONS = (
    "engine",
    "command",
    "breadth",
    "gymnasium",
    "worked",
    "successors",
    "rltools",
    "losses",
    "modules",
    "scaling",
    "trainers",
    "tracking",
)
OTHER_TABLES = ("memory", "driver_costs")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"There is no section {unknown.pop()}. Choose from {', '.join(SECTIONS)}.")
    for section in sys.argv[1:] or SECTIONS:
        module = importlib.import_module(f"benchmarks.{section}_speed")
        print(f"\n## {section}\n\n{module.__doc__}\n")
        print_rows(module.rows())
        for table in (getattr(module, name) for name in OTHER_TABLES if hasattr(module, name)):
            print()
            table()
