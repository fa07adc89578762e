"""A set of changes, held against real traffic. It names no tool."""
