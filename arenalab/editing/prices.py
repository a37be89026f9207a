"""What a change cost."""

from arenalab.analysis.plans.plan import Plan


def price_of_change(before: Plan, after: Plan) -> str:
    figures = (
        ("RAM", "B", before.needed_bytes, after.needed_bytes),
        ("Flash", "B", before.flash_bytes, after.flash_bytes),
        ("Work", "multiply-accumulates", before.multiply_accumulates, after.multiply_accumulates),
    )
    return " ".join(f"{what} {_change(new - old)} {new:,} {unit}." for what, unit, old, new in figures)


def _change(amount: int) -> str:
    return f"{'+' if amount > 0 else '−'}{abs(amount):,}, to" if amount else "stays at"
