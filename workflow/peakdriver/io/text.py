"""Open users' files, plain or compressed, and write files atomically."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from isal.igzip_lib import IsalError
from xopen import xopen

from peakdriver.errors import InputError

PathLike = str | Path

MAX_LINE_BYTES = 16 << 20
# Twice the rows of a worksheet, all of which a spreadsheet may export as empty cells.
MAX_BLANK_LINES = 2_000_000
_BLANK_BYTES = b' \t\r\n,;"#'
# A block with less text than this consists of blank lines.
_MAX_TEXT_FRACTION = 0.01
# A prime, so that the sample does not follow one column of fixed-width rows.
_BLANK_SAMPLE_STRIDE = 1021
_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@dataclass(frozen=True)
class MemoryFile:
    """UTF-8 text that is read as a file would be. Messages call it `name`."""

    name: str
    data: bytes

    def __str__(self) -> str:
        return self.name


Source = PathLike | MemoryFile


def build_truncation_error(path: Source, line: int | None = None) -> InputError:
    """Return the error for a truncated or corrupt file at `path`, at `line` if it is known."""
    return InputError(path, "the file is truncated or damaged", "Copy or make it again", line)


def build_encoding_error(path: Source) -> InputError:
    """Return the error for a file at `path` that is not UTF-8."""
    return InputError(
        path, "the file is not UTF-8 text", "Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')"
    )


def build_line_length_error(path: Source, limit: int = MAX_LINE_BYTES) -> InputError:
    """Return the error for a file at `path` with a line over `limit` bytes."""
    return InputError(
        path,
        f"a line is longer than the limit of {limit >> 20} MB",
        "Check that this is the right file, with one record on each line",
    )


def check_file(path: PathLike) -> None:
    """Raise `InputError` if `path` is missing, unreadable, empty, or BGZF without an EOF block."""
    try:
        with Path(path).open("rb") as handle:
            start = handle.read(14)
            handle.seek(max(0, Path(path).stat().st_size - len(_BGZF_END)))
            end = handle.read(len(_BGZF_END))
    except OSError as error:
        raise InputError(
            path,
            f"the file cannot be read ({error.strerror})",
            "Check the path, which is relative to the working directory",
        ) from None
    if not start:
        raise InputError(path, "the file is empty", "Copy or make it again")
    if is_bgzf(start) and end != _BGZF_END:
        raise InputError(
            path,
            "it lacks bgzip's end-of-file marker, so it is probably truncated",
            "Copy or make it again. If you know it to be whole, write it anew with "
            "`samtools view -b` or `bgzip`",
        )


def is_bgzf(start: bytes) -> bool:
    """Test whether `start`, at least 14 bytes, begins a BGZF block."""
    return start.startswith(_BGZF_START) and start[12:14] == b"BC"


class _DecompressingReader(io.RawIOBase):
    """A file's decompressed bytes. Corruption raises `InputError`."""

    def __init__(self, path: Source) -> None:
        self.path = path
        self.last_byte = b""
        self._blank_line_count = 0
        self._stream: BinaryIO = io.BytesIO()
        if isinstance(path, MemoryFile):
            self._stream = io.BytesIO(path.data)
        else:
            check_file(path)
            self._stream = xopen(path, "rb", threads=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except (EOFError, OSError, zlib.error, IsalError):  # type: ignore[misc]
            raise build_truncation_error(self.path) from None
        buffer[: len(data)] = data
        self.last_byte = data[-1:] or self.last_byte
        self._count_blank_lines(data)
        return len(data)

    def _count_blank_lines(self, data: bytes) -> None:
        """Enforce `MAX_BLANK_LINES`. A sample of the bytes shows which blocks need counting."""
        sample = data[::_BLANK_SAMPLE_STRIDE]
        if len(sample.translate(None, _BLANK_BYTES)) > _MAX_TEXT_FRACTION * len(sample):
            return
        self._blank_line_count += max(data.count(b"\n"), data.count(b"\r"))
        if self._blank_line_count > MAX_BLANK_LINES:
            cause = f"it has more than the limit of {MAX_BLANK_LINES:,} blank lines"
            raise InputError(self.path, cause, "Check that this is the right file")

    def close(self) -> None:
        self._stream.close()
        super().close()


def open_binary(path: Source) -> io.BufferedReader:
    """Return a reader of the decompressed bytes at `path`, positioned after any byte-order mark."""
    handle: io.BufferedReader = io.BufferedReader(_DecompressingReader(path), 1 << 20)
    start = handle.peek(3)[:3]
    if not start:
        raise InputError(path, "the file is empty", "Copy or make it again")
    if start == b"\xef\xbb\xbf":
        handle.read(3)
    return handle


def is_newline_terminated(handle: io.BufferedReader) -> bool:
    """Test whether `handle`, from `open_binary` and read to its end, ended with a line break."""
    assert isinstance(handle.raw, _DecompressingReader)
    return handle.raw.last_byte in (b"\n", b"\r")


def iterate_lines(path: Source) -> Iterator[tuple[int, str]]:
    """Yield the number, from 1, and the text without its ending, of each line at `path`.

    A byte that is not UTF-8 becomes U+FFFD, so that one in a comment does not stop a run.
    """
    with io.TextIOWrapper(open_binary(path), encoding="utf-8", errors="replace") as handle:
        for number, line in enumerate(iter(lambda: handle.readline(MAX_LINE_BYTES), ""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise build_line_length_error(path)
            if "\0" in line:
                raise build_encoding_error(path)
            yield number, line.rstrip("\n")


def read_bytes(path: PathLike, *, max_bytes: int = 256 << 20) -> bytes:
    """Return the decompressed file at `path`; raise `InputError` if it exceeds `max_bytes`."""
    with open_binary(path) as handle:
        data = handle.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(
            path,
            f"the file is larger than the limit of {max_bytes >> 20} MB",
            "Check that this is the right file",
        )
    return data


def read_text(path: PathLike, *, max_bytes: int = 256 << 20) -> str:
    """Return the UTF-8 file at `path`; raise `InputError` if it exceeds `max_bytes`."""
    try:
        return read_bytes(path, max_bytes=max_bytes).decode()
    except UnicodeDecodeError:
        raise build_encoding_error(path) from None


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` once the block has succeeded."""
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".partial.{final.name}")
    try:
        yield partial
        partial.replace(final)
    except OSError as error:
        if error.filename not in (None, str(partial)) or error.errno is None:
            raise
        # A failed write, as on a full disk, names no file by itself.
        raise OSError(error.errno, error.strerror, str(final)) from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def create_binary(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a handle that writes `path` atomically, with reproducible gzip if it ends in .gz."""
    with (
        write_atomically(path) as partial,
        xopen(partial, "wb", compresslevel=1, threads=0) as handle,
    ):
        yield handle
