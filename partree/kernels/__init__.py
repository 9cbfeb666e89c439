"""Compiled loops: arrays in, arrays out, with no MPI, files or clocks."""
