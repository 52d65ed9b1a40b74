"""Check that a video file is as long as it says, and that its parts follow one another.

FFmpeg ends a truncated file without an error, and skips over a damaged stretch of Matroska.
Frame counts and durations are too often wrong to tell; the sizes of a container's parts are not.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from vidrep.core.errors import VidrepError

SEGMENT, CLUSTER = 0x18538067, 0x1F43B675
MP4_PARTS = (b"moov", b"mdat", b"moof")
UNKNOWN_RIFF_SIZES = (0, 0xFFFFFFFF)  # left by a writer that could not seek
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


class _Broken(Exception):
    """Says what is wrong with the file."""


def damaged(path: Path, cause: str) -> VidrepError:
    return VidrepError(f"{path} is damaged: {cause}. Replace it with a complete copy.")


def check_structure(path: Path) -> None:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if not size:
            raise damaged(path, "it is empty")
        walk = _walker(file.read(400))
        try:
            end = walk(file, size) if walk else size
        except _Broken as error:
            raise damaged(path, str(error)) from None
    if end > size:
        raise damaged(path, f"it is cut short, at {size:,} bytes of at least {end:,}")


def _walker(head: bytes) -> Callable[[BinaryIO, int], int] | None:
    """Return the function that finds where a file with this beginning says that it ends."""
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        return _mp4
    if head[0:377:188] == b"GGG":
        return lambda _, size: size + -size % 188
    if head[4:389:192] == b"GGG":
        return lambda _, size: size + -size % 192
    marks = {
        b"\x1a\x45\xdf\xa3": _matroska,
        b"RIFF": _avi,
        b"GIF8": _gif,
        b"FLV\x01": _flv,
        b"OggS": _ogg,
        b"\x30\x26\xb2\x75": _asf,
        b"YUV4": _y4m,
    }
    return marks.get(head[:4])


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _mp4(file: BinaryIO, size: int) -> int:
    position, kinds = 0, []
    while position + 8 <= size:
        head = _read(file, position, 16)
        length, kind = int.from_bytes(head[:4]), head[4:8]
        length = int.from_bytes(head[8:]) if length == 1 else length or size - position
        if kind not in MP4_PARTS and (length < 8 or position + length > size):
            break  # phones append data of their own
        kinds.append(kind)
        position += max(length, 8)
    if b"moov" not in kinds:
        raise _Broken("it has no index (moov box), as when a recording or a copy was interrupted")
    if position <= size and (b"mdat" not in kinds or kinds[-1] == b"moof"):
        raise _Broken("it is cut short before the frames that its index lists")
    return position


def _matroska(file: BinaryIO, size: int) -> int:
    """Visit every block. A live recording gives no size for its segment and clusters."""
    position, end = 0, None
    while position < (size if end is None else min(end, size)):
        head = _read(file, position, 12).ljust(12, b"\x81")
        name_length = 9 - head[0].bit_length()
        size_length = 9 - head[min(name_length, 4)].bit_length()
        if name_length > 4 or size_length > 8:
            raise _Broken(f"the data at byte {position:,} is not Matroska")
        name, unknown = int.from_bytes(head[:name_length]), (1 << 7 * size_length) - 1
        length = int.from_bytes(head[name_length : name_length + size_length]) & unknown
        position += name_length + size_length
        if name not in (SEGMENT, CLUSTER):
            position += length
        elif length != unknown and position + length > size:
            return position + length
        elif length != unknown and name == SEGMENT:
            end = position + length
    return position


def _avi(file: BinaryIO, size: int) -> int:
    position = 0
    while (head := _read(file, position, 8))[:4] == b"RIFF":
        length = int.from_bytes(head[4:], "little")
        if length in UNKNOWN_RIFF_SIZES:
            break
        position += 8 + length
    return position


def _gif(file: BinaryIO, size: int) -> int:
    def palette(flags: bytes) -> int:
        return 6 << (flags[0] & 7) if flags and flags[0] & 0x80 else 0

    position = 13 + palette(_read(file, 10, 1))
    while (head := _read(file, position, 10))[:1] in (b"!", b","):
        position += 2 if head[:1] == b"!" else 11 + palette(head[9:])
        while length := int.from_bytes(_read(file, position, 1)):
            position += 1 + length
        position += 1
    if head[:1] not in (b";", b""):
        raise _Broken(f"the data at byte {position:,} is not GIF")
    return position + 1


def _flv(file: BinaryIO, size: int) -> int:
    position = int.from_bytes(_read(file, 5, 4)) + 4
    while position < size:
        length = 11 + int.from_bytes(_read(file, position + 1, 3))
        position += length + 4
        if position <= size and not int.from_bytes(_read(file, position - 4, 4)):
            raise _Broken(f"the data at byte {position:,} is not FLV")
    return position


def _ogg(file: BinaryIO, size: int) -> int:
    position, ended = 0, False
    while len(head := _read(file, position, 27)) == 27 and head[:4] == b"OggS":
        position += 27 + head[26] + sum(file.read(head[26]))
        ended = bool(head[5] & 4)
    if not ended:
        raise _Broken(f"its pages break off at byte {min(position, size):,}")
    return position


def _asf(file: BinaryIO, size: int) -> int:
    _, _, properties = _read(file, 0, 1 << 16).partition(ASF_FILE_PROPERTIES)
    return int.from_bytes(properties[24:32], "little")


def _y4m(file: BinaryIO, size: int) -> int:
    """Frames are all of one length, which is the distance between the first two."""
    start = _read(file, 0, 1 << 10).find(b"FRAME\n")
    length = _read(file, start + 1, 1 << 25).find(b"FRAME\n") + 1
    return size + (start - size) % length if length else size
