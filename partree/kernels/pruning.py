"""The one bottom-up pass that finds a tree's cheapest subtree."""

from partree.kernels.arrays import Flags, Floats, Offsets
from partree.kernels.jit import kernel


@kernel
def close_dear_nodes(
    first_child: Offsets, costs: Floats, split_costs: Floats, slack: float, closed: Flags
) -> None:
    """`costs` come in as those of leaves. `closed` gets the new leaves and all below them."""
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
