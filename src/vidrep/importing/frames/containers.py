"""Check that a video file is as long as it says, and that its parts follow one another.

FFmpeg ends a truncated file without an error, and skips over a damaged stretch of Matroska.
Frame counts and durations are too often wrong to tell; the sizes of a container's parts are not.

Each walker is here for damage that loses frames while PyAV reports nothing:

- Matroska, WebM, Ogg, GIF: a file that is cut short anywhere, or has a stretch of zeros.
- MPEG transport and program streams: a cut, or zeros, that falls between pictures.
- Fragmented MP4, AVI, FLV: a cut or zeros on the header of a fragment, chunk or tag.

PyAV does refuse a damaged MP4 or MOV with a whole index. There the walker only names the cause.
"""

import os
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from vidrep.core.errors import VidrepError

SEGMENT, CLUSTER = 0x18538067, 0x1F43B675
MP4_PARTS = (b"moov", b"mdat", b"moof")
UNKNOWN_RIFF_SIZES = (0, 0xFFFFFFFF)  # left by a writer that could not seek
MIRRORED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class _Broken(Exception):
    """Says what is wrong with the file."""


def _unreadable(position: int) -> _Broken:
    return _Broken(f"the data at byte {position:,} is not part of a video")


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
        return partial(_transport_stream, 188)
    if head[4:389:192] == b"GGG":
        return partial(_transport_stream, 192)
    marks = {
        b"\x1a\x45\xdf\xa3": _matroska,
        b"RIFF": _avi,
        b"GIF8": _gif,
        b"FLV\x01": _flv,
        b"OggS": _ogg,
        b"\0\0\1\xba": _program_stream,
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
        if kind not in MP4_PARTS and (not any(kind) or length < 8 or position + length > size):
            if b"moof" in kinds:
                raise _unreadable(position)  # no index would show that fragments are lost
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
            raise _unreadable(position)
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
    position, end = 0, 0
    while position < size:
        head = _read(file, position, 8)
        name, length = head[:4], int.from_bytes(head[4:], "little")
        if name == b"RIFF":
            end = size if length in UNKNOWN_RIFF_SIZES else position + 8 + length
        if position >= end or end > size:
            break
        if not name.replace(b" ", b"").isalnum():
            raise _unreadable(position)
        position += 12 if name in (b"RIFF", b"LIST") else 8 + length + length % 2
    return max(end, position - 1)  # the last chunk's padding may be left out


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
        raise _unreadable(position)
    return position + 1


def _flv(file: BinaryIO, size: int) -> int:
    position = int.from_bytes(_read(file, 5, 4)) + 4
    while position < size:
        length = 11 + int.from_bytes(_read(file, position + 1, 3))
        position += length + 4
        if position <= size and not int.from_bytes(_read(file, position - 4, 4)):
            raise _unreadable(position)
    return position


def _ogg(file: BinaryIO, size: int) -> int:
    position, ended = 0, False
    while len(head := _read(file, position, 27)) == 27:
        lengths = file.read(head[26])
        page = head[:22] + bytes(4) + head[26:] + lengths + file.read(sum(lengths))
        # Ogg's checksum is zlib's with the bits in the other order, and not inverted.
        checksum = zlib.crc32(page.translate(MIRRORED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
        if head[:4] != b"OggS" or checksum != int.from_bytes(head[22:26].translate(MIRRORED_BITS)):
            raise _unreadable(position)
        position, ended = position + len(page), bool(head[5] & 4)
    return position if ended else max(position + 27, size + 1)


def _transport_stream(length: int, file: BinaryIO, size: int) -> int:
    """Every packet has a G, 188 bytes before its end."""
    file.seek(0)
    while block := file.read(length << 12):
        if rest := block[length - 188 :: length].lstrip(b"G"):
            raise _unreadable(max(file.tell() - len(rest) * length, 0))
    return size + -size % length


def _program_stream(file: BinaryIO, size: int) -> int:
    position = 0
    while position < size:
        head = _read(file, position, 14).ljust(14, b"\0")
        if head[:3] != b"\0\0\1":
            if _read(file, position + 20, 3) not in (b"\0\0\1", b""):  # a Video CD's padding
                raise _unreadable(position)
            position += 20
        elif head[3] == 0xBA:
            position += 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
        else:
            position += 4 if head[3] == 0xB9 else 6 + int.from_bytes(head[4:6])
    return position
