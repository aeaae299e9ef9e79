"""The part of the probe that runs as Python code, in programs that never mention lmprof."""
