"""Tell an interactive Slurm shell from a task of srun. Both have a rank's variables."""

import os
from contextlib import suppress

# Step ids from here up are Slurm's own steps, such as salloc's shell, which is 0xFFFFFFFA.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


def in_interactive_step() -> bool:
    """Whether Slurm's variables describe a user's session, as of `salloc` or `srun --pty`."""
    step = os.environ.get("SLURM_STEP_ID", "")
    if step.isdecimal() and int(step) >= _FIRST_SPECIAL_STEP:
        return True
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID") != "0":
        return False
    # The tasks of an srun that is typed in such a session inherit SLURM_PTY_PORT. They differ in
    # having no terminal.
    task = os.environ.get("SLURM_TASK_PID", "")
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") == "1":
        return task != str(os.getpid()) or os.isatty(0)
    return task.isdecimal() and _is_our_interactive_shell(int(task))


def _is_our_interactive_shell(process: int) -> bool:
    """Tell whether a process is the interactive shell that ran this command.

    Unlike a wrapper script, such a shell gives each command a process group of its own.
    """
    import psutil

    with suppress(OSError, psutil.Error):
        return os.getpgid(process) != os.getpgrp() and bool(psutil.Process(process).terminal())
    return False
