"""Who hears of what, in which words, and through which service."""
