"""From a snapshot to risks, savings and a launch. Pure: no clock and no network."""
