"""Numbers, spans and lists as a tired reader wants them."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context


def number(value: float) -> str:
    """Whole from ten upwards, otherwise two significant digits."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 3):.2g}"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{number(100 * share)}%"


def dollars(amount: float) -> str:
    if 0 < abs(amount) < 0.005:
        return f"${amount:.4f}"
    return f"${amount:,.0f}" if abs(amount) >= 100 else f"${amount:,.2f}"


def counted(count: float, noun: str, plural: str = "") -> str:
    text = number(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def duration(minutes: float) -> str:
    if minutes < 1:
        return counted(round(minutes * 60), "second")
    if minutes < 120:
        return counted(round(minutes), "minute")
    if minutes < 48 * 60:
        return counted(round(minutes / 60, 1), "hour")
    return counted(round(minutes / 1440, 1), "day")


def listed(items: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


def some_of(names: Sequence[str], most: int = 3) -> str:
    return listed([*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names)


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def sentence(text: str) -> str:
    """With a capital letter, and a full stop unless it has an end already."""
    return capitalised(text if text[-1:] in ".?!" else f"{text}.")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapitalised(text: str) -> str:
    """For the middle of a sentence. A name such as AWS or DynamoDB keeps its capitals."""
    return text[:1].lower() + text[1:] if text.partition(" ")[0][1:].islower() or text[1:2] == " " else text


def significant(value: float, digits: int = 2) -> float:
    """An estimate, no more exact than it is."""
    return float(f"{value:.{digits}g}")


def significant_above(value: float) -> float:
    """Rounded up to two significant digits."""
    return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{value:.6g}"))
