"""What the algorithms grow trees with: the level loop, sorted lists, count tables and subtrees.

Start with loop.py, frontier.py and task.py. These words are used throughout:

- An *open node* is a leaf that may still split. A level's open nodes are its *frontier*, and are
  numbered from 0 in their order there. A *closed* node has the number -1.
- *Counts* are a node's class counts. With row weights or a numeric target they are its *sums*,
  which summing.py explains.
- `top` is the tree that has been grown so far, and `leaves` are the indexes in it of the leaves
  from which to go on.
- A *run* is a consecutive range of items.
- A *collective* function must be called by every rank, in the same order.
"""
