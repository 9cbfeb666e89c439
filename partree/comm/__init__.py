"""The metered communicator, and starting ranks. No other package imports mpi4py."""
