"""The data that the parts hand to one another: what was read, how much of it, and what was concluded."""
