"""A tree as flat arrays, prediction with it, and the model file.

Start at `Tree` in tree.py. Its tests are in splits.py, and a regression's means in numbers.py.

1. Growing makes a `Tree`. grafting.py joins on subtrees that were grown apart from it.
2. prediction.py sends rows to their nodes, and answers.py gives those nodes' classes or means.
3. model_file.py writes and reads it. Reading checks its arrays (validation.py), and then its hash
   and checksum (digest.py).

importance.py measures how much each column contributes.
"""
