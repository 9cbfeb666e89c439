"""What the algorithms grow trees with: the level loop, sorted lists, count tables and subtrees."""
