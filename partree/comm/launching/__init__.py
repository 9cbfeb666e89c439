"""Start ranks with the installed MPI's launcher, watch over them, and explain a failure."""
