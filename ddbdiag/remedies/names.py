"""The remedies that a rule can list, beside its own advice."""

FIND_KEYS = "find-hot-keys"
# Any one of these asks the search, which weighs them all.
SEARCHED = (
    "raise-capacity",
    "raise-scaling-minimum",
    "raise-scaling-maximum",
    "resume-scaling",
    "add-scaling",
    "lower-scaling-target",
    "schedule-raise",
    "move-schedule",
    "switch-to-on-demand",
    "raise-maximum",
    "pre-warm",
    "make-room-nearby",
)
REMEDY_NAMES = (*SEARCHED, "repair-scaling", "remove-maximum", "request-quota", FIND_KEYS)
