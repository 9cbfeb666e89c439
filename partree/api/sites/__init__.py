"""Run a coordinator or a site, over MPI or over TLS."""
