"""Where a rank keeps its arrays: in memory if they fit its budget, and otherwise on disk."""
