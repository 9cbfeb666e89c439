"""What `doctor` measures: whether ranks start, their links, and the folders that they share."""
