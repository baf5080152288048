"""Drives one of Ray's node providers for tidelog, which starts this program and speaks to it on descriptor 3.

It runs on the user's own Python, which may be as old as 3.9, and imports nothing but that and Ray.
"""

from tidelog_bridge.server import serve

if __name__ == "__main__":
    serve()
