"""One change of one setting, whatever showed it."""

from typing import Literal, NamedTuple

import numpy as np

from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import Actor

Author = Literal["policy", "schedule", "person", "unknown"]


class SettingChange(NamedTuple):
    """`old` is NaN where it is not known. `actor` is known only from CloudTrail. A `failed` one changed nothing."""

    at: int
    setting: Setting
    old: float
    new: float
    by: Author
    actor: Actor | None = None
    failed: bool = False

    @property
    def tightens(self) -> bool:
        return is_tighter(self.old, self.new)


def is_tighter(old: float, new: float) -> bool:
    """Setting a limit where there was none tightens it too."""
    return 0 < new < (old or np.inf)
