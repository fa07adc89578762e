"""One change of one setting, whatever showed it."""

from typing import Literal, NamedTuple

import numpy as np

# The capacity is zero on demand, and the on-demand maximum is zero where there is none.
SettingName = Literal["capacity", "maximum", "scaling-maximum", "on-demand", "table-created", "index-build"]
Author = Literal["policy", "schedule", "person", "unknown"]


class SettingChange(NamedTuple):
    at: int
    setting: SettingName
    old: float
    new: float
    by: Author

    @property
    def tightens(self) -> bool:
        return is_tighter(self.old, self.new)


def is_tighter(old: float, new: float) -> bool:
    """Setting a limit where there was none tightens it too."""
    return 0 < new < (old or np.inf)
