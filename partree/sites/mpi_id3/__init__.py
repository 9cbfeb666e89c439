"""Distributed ID3 over MPI: the coordinator, a site, and the messages between them."""
