"""Subtrees that single ranks finish, depth first and with no messages."""
