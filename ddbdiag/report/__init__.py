"""The formats of a report. They lay out what was concluded and decide nothing."""
