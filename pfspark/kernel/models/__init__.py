"""The models of periodicity, one a file."""
