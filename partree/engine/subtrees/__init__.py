"""Subtrees that single ranks finish, depth first and with no messages.

`handoff` says which nodes leave the level loop. `finishing` sends each one's rows to one rank, and
grafts the results on. `builder` grows them there.
"""
