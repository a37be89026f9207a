"""Optimize models for TFLite Micro and print a table of what each method saved."""

import argparse
from pathlib import Path

import arenalab
from arenalab.common.wording import listing

COLUMNS = ["model", "head before", "packing", "sharing", "order", "gap", "arena before", "lowest arena", "by default"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help=".tflite files, or folders of them")
    parser.add_argument("--seconds", type=float, default=10, help="the limit for each model (default: 10)")
    parser.add_argument("--least", type=int, default=256, help="skip heads below this many bytes (default: 256)")
    args = parser.parse_args()
    models = [model for path in args.paths for model in (sorted(path.glob("*.tflite")) if path.is_dir() else [path])]
    print("|", " | ".join(COLUMNS), "|\n|---|" + "--:|" * (len(COLUMNS) - 1))
    unchanged, skipped = [], []
    for model in models:
        plan = arenalab.plan(model, runtime="micro")
        if plan.warnings or plan.head_bytes < args.least:
            skipped.append(model.stem)
            continue
        result = arenalab.optimize(model, seconds=args.seconds, target="python", reuse_inputs=True)
        if result.interrupted:
            return 1
        if result.proven and not result.saved_bytes:
            unchanged.append(model.stem)
            continue
        before, after = result.before, result.after
        default = arenalab.optimize(model, seconds=args.seconds).after
        figures = [before.head_bytes, *result.savings.values(), result.gap_bytes]
        figures += [plan.smallest_arena_bytes for plan in (before, after, default)]
        print("|", " | ".join([model.stem, *(f"{bytes:,}" for bytes in figures)]), "|", flush=True)
    print(f"\nAlready proven best ({len(unchanged)}): {listing(unchanged, most=len(models)) or 'none'}.")
    print(f"Skipped, as too small or because Micro's plan has warnings: {len(skipped)}.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
