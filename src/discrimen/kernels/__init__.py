"""Loops over plain arrays, written in C, and the threads that run them.

Start at `c/strips.h`, then `c/scores.c` and `scores`. Each Python module here checks the shapes that its C
file trusts, and `library` binds the two.
"""
