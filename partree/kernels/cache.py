"""Compiled kernels on disk: one file a kernel, which starts with a checksum of the rest.

numba's own cache runs whatever bytes it finds, cannot read a folder that it cannot write, and
takes its folder from a setting that all threads share. So only its serialiser is used.
"""

import fcntl
import functools
import hashlib
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from partree.errors import InputError, warn
from partree.kernels import cache_folders
from partree.outputs import write_bytes

Signature = tuple[Any, ...]
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache:
    """The cache of one package's kernels. A kernel's name is `module.function`."""

    def __init__(self, package: Path) -> None:
        self._package = package
        # Read as the kernels are imported, in case they are upgraded while a run loads its data.
        self.sources = cache_folders.read_sources(package)
        self._warned: set[str] = set()
        self._has_cleared = False

    @property
    def writable_folder(self) -> Path | None:
        return self._folders[0]

    @property
    def readable_folders(self) -> list[Path]:
        """List the folders. The writable one is first, as it repairs a damaged read-only one."""
        writable, read_only = self._folders
        return [writable, *read_only] if writable else read_only

    def holds(self, name: str) -> bool:
        return any(os.access(folder / f"{name}.nbc", os.R_OK) for folder in self.readable_folders)

    def load_or_compile(self, name: str, dispatcher: Any, signatures: Sequence[Signature]) -> None:
        """Give a numba dispatcher its code for each signature."""
        is_current = self._is_unchanged(name.rpartition(".")[0])
        dispatcher._cache = variants = _Variants(self._read(name) if is_current else {})
        for signature in signatures:
            dispatcher.compile(signature)
        if is_current and variants.has_grown:
            self._write(name, variants.code)

    @contextmanager
    def turn_to_compile(self, module: str, wait: bool) -> Iterator[bool]:
        """Yield False if another process is compiling this module, and we are not to wait."""
        with ExitStack() as held:
            is_our_turn = True
            try:
                if self.writable_folder:
                    lock = held.enter_context((self.writable_folder / f"{module}.lock").open("w"))
                    fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_our_turn = False
            except OSError:
                pass  # some cluster file systems have no locks, so all compile
            yield is_our_turn

    @functools.cached_property
    def _folder_name(self) -> str:
        return cache_folders.folder_name(self.sources)

    @functools.cached_property
    def _folders(self) -> tuple[Path | None, list[Path]]:
        writable, read_only = cache_folders.find_folders(self._package, self._folder_name)
        if writable:
            cache_folders.mark_in_use(writable, self._package)
        return writable, read_only

    def _is_unchanged(self, module: str) -> bool:
        """Say whether the module's file still has the text that the folder is named after.

        A module is imported when it is needed, which may be after an upgrade.
        """
        with suppress(OSError):
            text = (self._package / f"{module.replace('.', '/')}.py").read_bytes()
            return text == self.sources.get(module)
        return False

    def _read(self, name: str) -> dict[Signature, Any]:
        """Return a kernel's code by signature, from its first sound file, or else nothing."""
        for path in (folder / f"{name}.nbc" for folder in self.readable_folders):
            try:
                content = path.read_bytes()
            except FileNotFoundError:
                continue
            except OSError as error:
                fault = f"cannot be read ({error.strerror})"
            else:
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == self._checksum(name, payload):
                    return dict(pickle.loads(payload))
                fault = "is damaged"
            self._warn_once("read", f"the cached kernel {path} {fault}, so it is compiled afresh")
        return {}

    def _write(self, name: str, code: dict[Signature, Any]) -> None:
        folder = self.writable_folder
        # The sources or numba's settings may have changed since the folder was named after them.
        name_now = cache_folders.folder_name(cache_folders.read_sources(self._package))
        if folder is None or name_now != self._folder_name:
            return
        if not self._has_cleared:
            self._has_cleared = True
            cache_folders.clear_old_folders(folder, self._package)
        payload = serialize.dumps(code)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_bytes(folder / f"{name}.nbc", self._checksum(name, payload) + payload)
        except (OSError, InputError) as error:
            self._warn_once(
                "write",
                f"the compiled kernels cannot be kept ({error}), so the next run compiles them "
                "too. Make room there, or set NUMBA_CACHE_DIR to another folder",
            )

    def _checksum(self, name: str, payload: bytes) -> bytes:
        """Hash the payload with the names, so that a sound file in the wrong place is not run."""
        return hashlib.sha256(f"{self._folder_name}/{name}\n".encode() + payload).digest()

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)


class _Variants(NullCache):  # type: ignore[misc]
    """One kernel's code by signature, which numba consults before it compiles and adds to after."""

    def __init__(self, code: dict[Signature, Any]) -> None:
        self.code = code
        self.has_grown = False

    def load_overload(self, signature: Signature, context: Any) -> Any:
        if signature not in self.code:
            return None
        context.refresh()
        return CompileResult._rebuild(context, *self.code[signature])

    def save_overload(self, signature: Signature, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses that hold only in this process
            self.code[signature] = compiled._reduce()
            self.has_grown = True
