"""The one level loop, its frontier, and the election of each node's split."""
