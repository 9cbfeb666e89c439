"""Distributed ID3: the coordinator, a site, and the messages between them."""
