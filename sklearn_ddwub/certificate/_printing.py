"""Print numbers so that bounds stay true, and users' text so that it stays text."""

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

UP, DOWN, NEAREST = ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN

# Control characters, the marks that turn text around, and halves of a character.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_plain(text: str) -> str:
    """Put a user's text on one line, and spell out what a terminal would act on."""
    line = re.sub(r"\s+", lambda run: " " if run[0].strip(" ") else run[0], text)
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], line)


def number(value: float, rounding: str, *, percent: bool, digits: int = 4) -> str:
    """Return `value` to `digits` digits, or as a percentage with at least two decimals."""
    if math.isinf(value):
        return "infinity" if value > 0 else "minus infinity"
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
