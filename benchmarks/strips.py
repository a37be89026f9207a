"""Optimize models with strips, and print a table of what that gains over a plan alone and what it costs."""

import argparse
from pathlib import Path
from time import monotonic

import arenalab

COLUMNS = ["model", "as converted", "a plan alone", "with strips", "saved", "more work", "more flash", "seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help=".tflite files")
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each model (default: 60)")
    parser.add_argument("--target", default="python", help="default: the Python package")
    args = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n|---|" + "--:|" * (len(COLUMNS) - 1))
    for model in args.models:
        started = monotonic()
        result = arenalab.optimize(model, split=True, seconds=args.seconds, target=args.target)
        before, after = result.before.needed_bytes, result.after.needed_bytes
        plain = result.trade[0].arena_bytes if result.trade else after
        cells = [f"`{model.stem}`", f"{before:,}", f"{plain:,}", f"{after:,}", f"{1 - after / before:.1%}"]
        cells += [f"{result.strips.extra_work if result.strips else 0:.1%}", f"{result.added_flash_bytes:,}"]
        print("|", " | ".join([*cells, f"{monotonic() - started:.0f}"]), "|", flush=True)


if __name__ == "__main__":
    main()
