"""Training on rows that stay at their sites, which tell a coordinator only counts.

agreement, drafting   the file that all parties hold
tls/                  the connections, the keys and the masks of a run with an agreement
questions, channel    what the coordinator may ask, and how answers are added up
holdings, answering   a site: its rows, and its answers
asking, pooling       the coordinator's questions, and the sums that it checks
exact_tree, id3_tree  the two trees that it grows from them
mpi_id3/              ID3 over MPI, where a site's tables are not masked and so may be sparse
"""
