"""Write a model's file, and the state that belongs with it."""

from pathlib import Path

from partree.outputs import replacing, state_path, write_bytes


def save_model(path: Path, model: bytes, state: bytes | None) -> None:
    with replacing(path) as file:
        file.write(model)
        file.flush()  # so that a full disk shows before the state is replaced
        if state:
            write_bytes(state_path(path), state)
