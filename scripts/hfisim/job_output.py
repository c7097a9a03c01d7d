"""Passes a node's output on, with its name before each line."""

import os
import sys
from typing import BinaryIO

from . import steps

LONGEST_LINE = 65536
BYTES_KEPT = 200_000


class JobOutput:
    def __init__(self, stdout_prefix: str, stderr_prefix: str) -> None:
        self.error: OSError | None = None
        self._kept = bytearray()
        self._prefixes = {
            sys.stdout.buffer: stdout_prefix.encode(),
            sys.stderr.buffer: stderr_prefix.encode(),
        }
        self._partial_lines = dict.fromkeys(self._prefixes, b"")

    @property
    def kept(self) -> str:
        return self._kept.decode(errors="backslashreplace")

    def _emit(self, to: BinaryIO, data: bytes) -> None:
        try:
            to.write(data)
            to.flush()
            if os.path.sameopenfile(to.fileno(), sys.stderr.fileno()):
                steps.line_is_open = not data.endswith(b"\n")
        except BrokenPipeError:
            # The job goes on when its reader, such as `head`, has had enough.
            pass
        except OSError as error:
            self.error = error

    def _copy(self, to: BinaryIO, data: bytes) -> None:
        self._kept += data
        del self._kept[:-BYTES_KEPT]
        prefix = self._prefixes[to]
        if not prefix:
            self._emit(to, data)
            return
        *lines, partial = (self._partial_lines[to] + data).split(b"\n")
        if len(partial) >= LONGEST_LINE:
            lines, partial = [*lines, partial], b""
        self._partial_lines[to] = partial
        if lines:
            self._emit(to, b"".join(prefix + line + b"\n" for line in lines))

    def stdout(self, data: bytes) -> None:
        self._copy(sys.stdout.buffer, data)

    def stderr(self, data: bytes) -> None:
        self._copy(sys.stderr.buffer, data)

    def end_lines(self) -> None:
        for stream, partial in self._partial_lines.items():
            if partial:
                self._copy(stream, b"\n")
