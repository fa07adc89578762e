"""The settings that were weighed, as the rows of a small table that every format shows."""

from typing import NamedTuple

from ddbdiag.model.finding import Choice, OptionRole
from ddbdiag.words import dollars, number

_OPTION_NAMES: dict[OptionRole, str] = {
    "today": "Today",
    "advised": "Advised",
    "on-demand": "On-demand",
    "next-best": "Next best",
}


class OptionRow(NamedTuple):
    name: str
    settings: str
    cost: str
    throttled_minutes: str

    def __str__(self) -> str:
        return f"{self.name}: {self.settings}. {self.cost} a month, throttled minutes: {self.throttled_minutes}."


def option_rows(choice: Choice) -> list[OptionRow]:
    return [
        OptionRow(
            _OPTION_NAMES[option.role], option.settings, dollars(option.usd_a_month), number(option.throttled_minutes)
        )
        for option in choice.options
    ]
