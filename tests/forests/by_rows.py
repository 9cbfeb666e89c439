from unittest import mock


def by_rows():
    """No table fits a rank whole, though each rank's rows stay in memory."""
    return mock.patch("partree.forests.by_trees._BYTES_PER_CELL", 2**50)
