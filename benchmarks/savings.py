"""Optimize models for TFLite Micro and print a table of what each lever saved."""

import argparse
from pathlib import Path
from time import process_time

import arenalab
from arenalab.common.wording import listing

COLUMNS = ["model", "head before", "packing", "sharing", "order", "head after", "saved", "gap", "smallest arena"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help=".tflite files, or folders of them")
    parser.add_argument("--seconds", type=float, default=10, help="the limit for each model (default: 10)")
    parser.add_argument("--least", type=int, default=256, help="skip heads below this many bytes (default: 256)")
    args = parser.parse_args()
    models = [model for path in args.paths for model in (sorted(path.glob("*.tflite")) if path.is_dir() else [path])]
    print("|", " | ".join([*COLUMNS, "CPU seconds"]), "|\n|---|" + "--:|" * len(COLUMNS))
    unchanged, skipped = [], []
    for model in models:
        plan = arenalab.plan(model, runtime="micro")
        if plan.warnings or plan.head_bytes < args.least:
            skipped.append(model.stem)
            continue
        started = process_time()
        result = arenalab.optimize(model, seconds=args.seconds)
        if result.interrupted:
            return 1
        if result.proven and not result.saved_bytes:
            unchanged.append(model.stem)
            continue
        before, after = result.before, result.after
        cells = [f"{bytes:,}" for bytes in (before.head_bytes, *result.savings.values(), after.head_bytes)]
        cells += [f"{result.saved_bytes / before.head_bytes:.0%}", f"{result.gap_bytes:,}"]
        cells += [f"{before.smallest_arena_bytes:,} → {after.smallest_arena_bytes:,}"]
        print("|", " | ".join([model.stem, *cells, f"{process_time() - started:.2f}"]), "|", flush=True)
    print(f"\nAlready proven best ({len(unchanged)}): {listing(unchanged, most=len(models)) or 'none'}.")
    print(f"Skipped, as too small or because Micro's plan has warnings: {len(skipped)}.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
