"""The Python side of the provider `python`."""
