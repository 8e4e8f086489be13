"""Any task over many frames or boards: in order, resumable, on one machine or a cluster.

`detect`, `inspect` and `board` each hold a task and the function that runs it. `task` says what
a task provides, and `run` runs one.
"""
