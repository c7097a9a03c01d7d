"""Passes a node's output on, with its name before each line."""

from collections.abc import Callable
from dataclasses import dataclass

LONGEST_LINE = 65536
BYTES_KEPT = 200_000

Write = Callable[[bytes], object]


@dataclass(frozen=True)
class Streams:
    stdout: Write
    stderr: Write


class JobOutput:
    def __init__(self, to: Streams, stdout_prefix: str, stderr_prefix: str) -> None:
        self.error: OSError | None = None
        self._kept = bytearray()
        self._files = {"stdout": to.stdout, "stderr": to.stderr}
        self._prefixes = {"stdout": stdout_prefix, "stderr": stderr_prefix}
        self._partial_lines = dict.fromkeys(self._files, b"")

    @property
    def kept(self) -> str:
        return self._kept.decode(errors="backslashreplace")

    def _emit(self, to: Write, data: bytes) -> None:
        try:
            to(data)
        except BrokenPipeError:
            # The job goes on when its reader, such as `head`, has had enough.
            pass
        except OSError as error:
            self.error = error

    def take(self, stream: str, data: bytes) -> None:
        self._kept += data
        del self._kept[:-BYTES_KEPT]
        to, prefix = self._files[stream], self._prefixes[stream].encode()
        if not prefix:
            self._emit(to, data)
            return
        *lines, partial = (self._partial_lines[stream] + data).split(b"\n")
        if len(partial) >= LONGEST_LINE:
            lines, partial = [*lines, partial], b""
        self._partial_lines[stream] = partial
        if lines:
            self._emit(to, b"".join(prefix + line + b"\n" for line in lines))

    def end_lines(self) -> None:
        for stream, partial in self._partial_lines.items():
            if partial:
                self.take(stream, b"\n")
