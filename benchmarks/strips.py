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
    parser.add_argument("--overlap", action="store_true", help="let outputs overlap inputs too")
    parser.add_argument("--extra-work", type=float, default=0.25, help="as a share (default: 0.25)")
    args = parser.parse_args()
    options = {name: getattr(args, name) for name in ("seconds", "target", "overlap", "extra_work")}
    columns = [*COLUMNS[:2], "overlap alone", *COLUMNS[3:]] if args.overlap else COLUMNS
    print("|", " | ".join(columns), "|\n|---|" + "--:|" * (len(columns) - 1))
    for model in args.models:
        started = monotonic()
        result = arenalab.optimize(model, split=True, **options)
        before, after = result.before.needed_bytes, result.after.needed_bytes
        plain = (result.plain or result).after.needed_bytes
        cells = [f"`{model.stem}`", f"{before:,}", f"{plain:,}", f"{after:,}", f"{1 - after / before:.1%}"]
        cells += [f"{result.strips.extra_work if result.strips else 0:.1%}", f"{result.added_flash_bytes:,}"]
        print("|", " | ".join([*cells, f"{monotonic() - started:.0f}"]), "|", flush=True)


if __name__ == "__main__":
    main()
