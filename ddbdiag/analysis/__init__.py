"""From a snapshot to signals and the rules that they match. Pure: no clock and no network."""
