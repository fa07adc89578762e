"""From a snapshot to incidents and problems. Pure: no clock and no network."""
