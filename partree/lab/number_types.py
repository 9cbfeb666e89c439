"""Types for the numbers in a run's record, with bounds that no real run comes near."""

from typing import Annotated

from msgspec import Meta

from partree.options import MAX_ROWS

MOST_SECONDS = 1e9

Count = Annotated[int, Meta(ge=0, le=MAX_ROWS)]
PositiveCount = Annotated[int, Meta(ge=1, le=MAX_ROWS)]
Bytes = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=MOST_SECONDS)]
Total = Annotated[float, Meta(ge=0, le=2**62)]  # such as rows, summed over nodes
Share = Annotated[float, Meta(ge=0, le=1)]
