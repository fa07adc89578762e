"""The named figures that rules are written over. Each docstring is its signal's entry in the manual."""
