"""The format of a rule, and how rules are loaded, checked and evaluated."""
