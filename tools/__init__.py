"""Scripts that renew the generated files of the repository."""
