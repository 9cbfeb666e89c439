"""The one bottom-up pass that finds a tree's cheapest subtree."""

from partree.kernels.arrays import Flags, Floats, Offsets
from partree.kernels.jit import kernel


@kernel
def close_dear_nodes(
    first_child: Offsets, costs: Floats, split_costs: Floats, slack: float, closed: Flags
) -> None:
    """Mark in `closed` each inner node that is as cheap as a leaf, and all nodes below it.

    A node's children are `first_child[node]` up to `first_child[node + 1]`. As an inner node it
    costs its `split_costs` plus its children's costs, and it closes if as a leaf it costs at most
    `slack` more. `costs` come in as each node's cost as a leaf, and end as that of its pruned
    subtree.
    """
    for node in range(costs.size - 1, -1, -1):
        as_inner = split_costs[node]
        for child in range(first_child[node], first_child[node + 1]):
            as_inner += costs[child]
        if first_child[node] < first_child[node + 1]:
            closed[node] = costs[node] <= as_inner + slack
            costs[node] = costs[node] if closed[node] else as_inner
    for node in range(costs.size):
        for child in range(first_child[node], first_child[node + 1]):
            closed[child] |= closed[node]
