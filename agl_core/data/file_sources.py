"""Lists and reads the files of a directory or a zip. A zip is read in memory, and never extracted to disk."""

import lzma
import os
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from agl_core.errors import AglError, format_error

MAX_FILES = 500_000
MAX_ZIP_BYTES = 8 * 2**30
MAX_FILE_BYTES = 2**29
READ_ERRORS = (OSError, BadZipFile, EOFError, RuntimeError, zlib.error, lzma.LZMAError)

Source = Path | IO[bytes]


class SourceFile(NamedTuple):
    """A file in a directory or zip, which is opened on demand."""

    parts: tuple[str, ...]
    """The components of its path, relative to the directory or zip."""
    opener: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    def read(self) -> bytes:
        """Return the content. Raise `AglError` if it is unreadable or larger than `MAX_FILE_BYTES`."""
        try:
            with self.opener() as file:
                # A single read of MAX_FILE_BYTES would allocate that much for every file.
                content = file.read(2**16)
                if len(content) == 2**16:
                    content += file.read(MAX_FILE_BYTES - 2**16 + 1)
        except READ_ERRORS as error:
            raise AglError(f"{self.name} cannot be read: {format_error(error)}.") from None
        if len(content) > MAX_FILE_BYTES:
            raise AglError(f"{self.name} is larger than {MAX_FILE_BYTES // 2**20} MB.")
        return content


@contextmanager
def open_source_files(source: Source, name: str) -> Iterator[list[SourceFile]]:
    """Yield the non-hidden files of `source`, sorted by path. `name` identifies `source` in error messages.

    Raises `AglError` if `source` is unreadable, exceeds a limit, or is an encrypted or unsafe zip.
    """
    if isinstance(source, Path) and source.is_dir():
        yield _sort_visible_files(_walk_directory(source), name)
    else:
        with _open_zip(source, name) as archive:
            yield _sort_visible_files(_iterate_zip_members(archive, name), name)


def _sort_visible_files(files: Iterator[SourceFile], name: str) -> list[SourceFile]:
    visible_files = []
    for file in files:
        if not any(map(_is_hidden, file.parts)):
            visible_files.append(file._replace(parts=tuple(map(_normalise_unicode, file.parts))))
        if len(visible_files) > MAX_FILES:
            raise AglError(f"{name} contains more than {MAX_FILES:,} files.")
    return sorted(visible_files, key=lambda file: file.parts)


def _is_hidden(part: str) -> bool:
    return part.startswith(".") or part in ("__MACOSX", "@eaDir")


def _normalise_unicode(part: str) -> str:
    """Compose characters, which macOS decomposes, and escape invalid UTF-8, which Linux allows."""
    return unicodedata.normalize(
        "NFC", part.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )


def _walk_directory(root: Path) -> Iterator[SourceFile]:
    def raise_read_error(error: OSError) -> None:
        raise AglError(f"{error.filename} cannot be read: {format_error(error)}.")

    for directory, subdirectories, names in os.walk(root, onerror=raise_read_error, followlinks=True):
        current_directory = Path(directory)
        if current_directory != root and any(
            current_directory.samefile(ancestor) for ancestor in current_directory.parents
        ):
            subdirectories.clear()  # A symbolic link to an ancestor would recurse forever.
            continue
        subdirectories[:] = [subdirectory for subdirectory in subdirectories if not _is_hidden(subdirectory)]
        parts = current_directory.relative_to(root).parts
        for name in names:
            yield SourceFile((*parts, name), partial(_open_file, current_directory, name))


def _open_file(directory: Path, name: str) -> IO[bytes]:
    if not (path := directory / name).is_file():
        raise OSError("it is not a file")
    return path.open("rb")


def _open_zip(source: Source, name: str) -> ZipFile:
    try:
        try:
            # macOS writes UTF-8 names without setting the UTF-8 flag.
            return ZipFile(source, metadata_encoding="utf-8")
        except UnicodeDecodeError:
            return ZipFile(source)
    except (BadZipFile, ValueError, NotImplementedError):
        raise AglError(f"{name} is neither a directory nor a valid zip.") from None
    except OSError as error:
        raise AglError(f"{name} cannot be read: {format_error(error)}.") from None


def _iterate_zip_members(archive: ZipFile, name: str) -> Iterator[SourceFile]:
    if sum(member.file_size for member in archive.infolist()) > MAX_ZIP_BYTES:
        raise AglError(f"{name} is larger than {MAX_ZIP_BYTES // 2**30} GB when extracted.")
    for member in archive.infolist():
        # PureWindowsPath recognises both path separators, and drive letters.
        path = PureWindowsPath(member.filename)
        if path.anchor or ".." in path.parts:
            raise AglError(f"{name} contains a path outside its root directory: {member.filename!r}.")
        if _is_encrypted(member):
            raise AglError(f"{name} is encrypted: create the zip without a password.")
        if path.parts and not member.filename.endswith(("/", "\\")):
            yield SourceFile(path.parts, partial(archive.open, member))


def _is_encrypted(member: ZipInfo) -> bool:
    return bool(member.flag_bits & 1)
