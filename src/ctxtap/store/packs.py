"""Packs: many captures in one archive, each compressed against the one before it.

An agent resends its whole history every turn, so a capture differs little from the one before it.
A pack is a zip file with a member for each capture. A member is one zstd frame, which holds a line
of JSON that lists the capture's files, and then those files. Members form chains: unless a member
starts one, the content of the member before it is its zstd prefix. So to read a capture, we decode
from the start of its chain.
"""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from ctxtap.errors import InputError
from ctxtap.wire import content_encoding
from ctxtap.wire.content_encoding import zstd

_LABEL = b"ctxtap pack, format version 1"
# The comment on a member that needs the one before it.
_FOLLOWS = b"+"
# Reading one capture never decodes more members than this. Longer chains would pack smaller.
_CHAIN_LENGTH = 64
# A judgement between size and time: packing is rare, and reading is as quick at any level.
_COMPRESSION_LEVEL = 9
_QUICK_COMPRESSION_LEVEL = 1
# The least window that zstd allows, as a power of two.
_MIN_WINDOW_LOG = 10
# 1 GiB, the widest window that zstd allows on every platform.
_MAX_WINDOW_LOG = 30
# A frame that claims more than this is damaged, and is not worth the memory.
_MAX_MEMBER_BYTES = 2 ** (_MAX_WINDOW_LOG + 1)
# A judgement: in a member this large, zstd's usual search may miss its match in the prefix.
_LONG_MATCH_BYTES = 2**19
# An open pack holds its last member in memory. Readers go through the packs in order.
_OPEN_PACKS = 8


@dataclass(frozen=True)
class CaptureFiles:
    """A capture's folder, in memory."""

    contents: dict[str, bytes]
    decompressed: frozenset[str] = frozenset()
    """The .zst files that are held decompressed, so that they can share history in a pack."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        """Read a folder. A .zst file that cannot be decompressed is held as it is."""
        contents = {}
        decompressed = set()
        for path in sorted(folder.iterdir(), reverse=True):
            contents[path.name] = path.read_bytes()
            if path.suffix == ".zst":
                decoded = content_encoding.decode(contents[path.name], "zstd")
                if not decoded.problem:
                    contents[path.name] = decoded.data
                    decompressed.add(path.name)
        return cls(contents, frozenset(decompressed))

    @classmethod
    def from_member(cls, data: bytes) -> Self:
        """Return the files in a member's content. Damage raises ValueError or TypeError."""
        offset = data.index(b"\n") + 1
        contents = {}
        decompressed = set()
        for name, size, is_decompressed in json.loads(data[:offset]):
            if not _is_plain_name(name):
                raise ValueError("a file's name leaves its folder")
            contents[name] = data[offset : offset + size]
            offset += size
            if is_decompressed:
                decompressed.add(name)
        return cls(contents, frozenset(decompressed))

    def to_member(self) -> bytes:
        """Return the content of its member: the table of files, and then the files."""
        table = [
            [name, len(data), name in self.decompressed] for name, data in self.contents.items()
        ]
        return b"".join([json.dumps(table).encode(), b"\n", *self.contents.values()])

    def on_disk(self, name: str) -> bytes:
        """Return a file as it is stored in a folder."""
        if name in self.decompressed:
            return content_encoding.compress(self.contents[name])
        return self.contents[name]

    def readable(self) -> dict[str, bytes]:
        """Return the files, less any body that was damaged, so that reading it still fails."""
        return {
            name: data
            for name, data in self.contents.items()
            if name in self.decompressed or not name.endswith(".zst")
        }


def is_pack(name: str) -> bool:
    return name.startswith("pack-") and name.endswith(".zip")


def _is_plain_name(name: str) -> bool:
    """Return whether a file of this name would stay inside its folder."""
    return name not in ("", ".", "..") and set(name).isdisjoint("/\\:\0")


class Pack:
    """A pack on disk. Reading it in the order of `ids` decodes each member only once.

    A pack never changes, but it may be deleted at any time. Using it then raises FileNotFoundError.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                label = archive.comment
                self._members = archive.infolist()
        except (OSError, zipfile.BadZipFile) as error:
            raise self._unreadable(error) from None
        if label != _LABEL:
            raise InputError(
                f"{path} is marked {label[:60]!r}, which this ctxtap cannot read. Upgrade ctxtap."
            )
        names = [member.filename.removesuffix(".zst") for member in self._members]
        self.ids = {name: place for place, name in enumerate(names) if _is_plain_name(name)}
        """The id of each capture, with the place of its member."""
        self._last_read: tuple[int, bytes] = (-1, b"")

    def __iter__(self) -> Iterator[tuple[str, CaptureFiles]]:
        for capture_id in self.ids:
            yield capture_id, self.read(capture_id)

    def size(self, capture_id: str) -> int:
        """Return the bytes that a capture takes up in the pack."""
        return self._members[self.ids[capture_id]].compress_size

    def read(self, capture_id: str) -> CaptureFiles:
        place = self.ids[capture_id]
        try:
            return CaptureFiles.from_member(self._content(place))
        except (OSError, ValueError, TypeError, zstd.ZstdError) as error:
            raise self._unreadable(error) from None

    def _content(self, place: int) -> bytes:
        """Decode a member, from the start of its chain or from the member that was read last."""
        last_place, content = self._last_read
        start = place
        while start != last_place and start > 0 and self._members[start].comment == _FOLLOWS:
            start -= 1
        if start == last_place:
            start += 1
        with self.path.open("rb") as file:
            for member in self._members[start : place + 1]:
                file.seek(member.header_offset + len(member.FileHeader()))
                prefix = content if member.comment == _FOLLOWS else b""
                content = _decompress(file.read(member.compress_size), prefix)
        self._last_read = (place, content)
        return content

    def _unreadable(self, error: Exception) -> Exception:
        """Return what to raise. A pack that another command has replaced is not damaged."""
        if isinstance(error, FileNotFoundError) and not self.path.is_symlink():
            return error
        if isinstance(error, PermissionError):
            return InputError(f"Cannot read the pack {self.path}. Check its permissions.")
        return InputError(f"Cannot read the pack {self.path}: {error}. Restore it from a backup.")


class PackCache:
    """The packs of one store that were used last. Paths are relative to `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._open: dict[str, Pack] = {}

    def open(self, path: str) -> Pack:
        pack = self._open.pop(path, None) or Pack(self.root / path)
        self._open[path] = pack
        if len(self._open) > _OPEN_PACKS:
            least_recent = next(iter(self._open))
            del self._open[least_recent]
        return pack

    def clear(self) -> None:
        self._open.clear()


def write(day: Path, captures: Iterable[tuple[str, CaptureFiles]], quickly: bool = False) -> Pack:
    """Write a new pack. It gets its name only once it is on the disk and has been read back.

    `quickly` is for when someone waits for the captures, and gives a larger pack.
    """
    final = day / f"pack-{os.urandom(6).hex()}.zip"
    partial = day / f".{final.name}"
    try:
        with partial.open("xb") as file:
            written = _write_archive(file, captures, quickly)
            file.flush()
            os.fsync(file.fileno())
        read_back = [hash(files.to_member()) for _, files in Pack(partial)]
        if read_back != written:
            raise OSError(0, "the pack does not read back as it was written")
        partial.rename(final)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(day)
    return Pack(final)


def _write_archive(
    file: BinaryIO, captures: Iterable[tuple[str, CaptureFiles]], quickly: bool
) -> list[int]:
    """Write the zip file, and return a hash of each member's content."""
    hashes = []
    previous = b""
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = _LABEL
        for place, (capture_id, files) in enumerate(captures):
            member = zipfile.ZipInfo(f"{capture_id}.zst")
            if place % _CHAIN_LENGTH == 0:
                previous = b""
            else:
                member.comment = _FOLLOWS
            content = files.to_member()
            archive.writestr(member, _compress(content, previous, quickly))
            hashes.append(hash(content))
            previous = content
    return hashes


def sync_folder(folder: Path) -> None:
    """Make a rename in the folder survive a power cut. Windows has no call for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _compress(content: bytes, prefix: bytes, quickly: bool) -> bytes:
    # The window has to reach back over the whole prefix.
    window_log = (len(prefix) + len(content)).bit_length()
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {
        parameter.compression_level: _QUICK_COMPRESSION_LEVEL if quickly else _COMPRESSION_LEVEL,
        parameter.checksum_flag: 1,
        parameter.window_log: min(max(window_log, _MIN_WINDOW_LOG), _MAX_WINDOW_LOG),
        parameter.enable_long_distance_matching: quickly or len(content) > _LONG_MATCH_BYTES,
    }
    return zstd.compress(content, options=options, zstd_dict=_as_dictionary(prefix))


def _decompress(frame: bytes, prefix: bytes) -> bytes:
    size = zstd.get_frame_info(frame).decompressed_size
    if not size or size > _MAX_MEMBER_BYTES:
        raise ValueError("a member is larger than any capture")
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _MAX_WINDOW_LOG}
    return zstd.ZstdDecompressor(_as_dictionary(prefix), options).decompress(frame)


def _as_dictionary(prefix: bytes) -> "tuple[zstd.ZstdDict, int] | None":
    if not prefix:
        return None
    return zstd.ZstdDict(prefix, is_raw=True).as_prefix
