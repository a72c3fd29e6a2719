"""Print numbers briefly, and bounds so that they stay true."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

UP, DOWN, NEAREST = ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN


def number(value: float, rounding: str, *, percent: bool, digits: int = 4) -> str:
    """Return `value` to `digits` digits, or as a percentage with at least two decimals."""
    exact = Decimal(repr(float(value) + 0.0))
    if not percent:
        return _plain(Context(prec=digits, rounding=rounding).plus(exact))
    exact = exact.scaleb(2)
    # Near either end, two decimals would hide how far from it the value is.
    distance = min(abs(exact), abs(100 - exact))
    decimals = max(2, 1 - distance.adjusted()) if distance else 0
    return f"{exact.quantize(Decimal(1).scaleb(-decimals), rounding, Context(prec=400)):f}%"


def confidence(delta: float) -> str:
    """Return ``1 - delta`` as a percentage, rounded down."""
    doubt = Context(prec=3, rounding=UP).plus(Decimal(repr(float(delta))))
    wide = Context(prec=400)
    return f"{wide.subtract(100, doubt.scaleb(2)).normalize(wide):f}%"


def _plain(value: Decimal) -> str:
    return f"{value:,f}" if not value or -5 <= value.adjusted() < 12 else f"{value:e}"
