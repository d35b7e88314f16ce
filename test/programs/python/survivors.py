"""Fills arenas with small objects, keeps one in 2,000, prints what Python says of its arenas, and stops."""
import os
import sys

COUNT = int(sys.argv[1])


def make_passing(i):
    return b"p" * (100 + i % 1)


def make_surviving(i):
    return b"s" * (100 + i % 1)


everything = [make_passing(i) if i % 2000 else make_surviving(i) for i in range(COUNT)]
survivors = everything[::2000]
del everything
print(sys.getsizeof(survivors[0]), len(survivors), flush=True)
sys._debugmallocstats()
os._exit(0)
