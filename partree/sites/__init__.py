"""Training on rows that stay at their sites, which tell a coordinator only counts.

A *site* holds rows. The *coordinator* holds none: it asks all sites the same questions, learns the
sum of their answers, and grows the tree. Each of them is a *party*.

agreement, drafting        the file that all parties hold
tls/                       the connections, the keys and the masks of a run with an agreement
questions, channel         what the coordinator may ask, and how answers are added up
holdings                   a party's rows, and how all parties come to encode them alike
notation, pooling          facts about all sites' cells and numbers, found from sums
reading                    a site: it reads its rows as the agreement describes them
answering, counting        a site: it checks each question, and counts its rows
asking                     the coordinator: it asks, and checks each sum
exact_tree, first_buckets  the coordinator: the binary tree from those sums
id3_tree                   the coordinator: ID3's tree from them
mpi_id3/                   ID3 over MPI, where a site's tables are not masked and so may be sparse
"""
