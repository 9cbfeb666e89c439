"""C4.5 and CART, and the whole columns and weighted rows that they share."""
