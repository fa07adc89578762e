"""From a snapshot to a diagnosis or an audit. Pure: no clock and no network."""
