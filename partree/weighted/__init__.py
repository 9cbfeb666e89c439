"""What C4.5 and CART share: whole columns on each rank, and weighted rows in the nodes."""
