"""An S3 object as a seekable file."""

import io
from collections import deque
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError

from worker.stores.object_store import StorageRefused
from worker.stores.s3_client import status_of, translated

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_FIRST_BYTES = 256 * 2**10
_MOST_BYTES = 8 * 2**20
_KEPT_BLOCKS = 3
_TRIES = 3


class S3Reader(io.RawIOBase):
    """Reads in ranges that start small after a seek, and grow while reading goes straight on.

    It keeps the last few, because a demuxer goes back and forth between an index and the packets.
    Opening costs one request, which is all that a small file needs.
    """

    def __init__(self, s3: "S3Client", bucket: str, key: str) -> None:
        self._s3, self._object = s3, dict[str, Any](Bucket=bucket, Key=key)
        self._blocks: deque[tuple[int, bytes]] = deque(maxlen=_KEPT_BLOCKS)
        self._position = self.size = 0
        try:
            self._blocks.append((0, self._get(0, _FIRST_BYTES)))
        except StorageRefused as error:
            if status_of(error) != 416:  # An empty file has no first byte.
                raise

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self.size:
            return 0
        start, block = self._block(len(buffer))
        data = memoryview(block)[self._position - start :][: len(buffer)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(min(self.size, _MOST_BYTES)), b""))

    def close(self) -> None:
        self._blocks.clear()
        super().close()

    def _block(self, wanted: int) -> tuple[int, bytes]:
        """The range that holds the present position, and where it starts."""
        count = max(wanted, _FIRST_BYTES)
        for place, (start, block) in enumerate(self._blocks):
            beyond = self._position - start - len(block)
            if -len(block) <= beyond < 0:
                del self._blocks[place]
                self._blocks.append((start, block))
                return start, block
            if 0 <= beyond < _FIRST_BYTES:
                count = max(count, 2 * len(block))
        self._blocks.append((self._position, self._get(self._position, min(count, _MOST_BYTES))))
        return self._blocks[-1]

    def _get(self, start: int, count: int) -> bytes:
        tries = _TRIES
        with translated():
            while True:
                span = f"bytes={start}-{start + count - 1}"
                answer = self._s3.get_object(**self._object, Range=span)
                # A caller's own object may be replaced while we read it.
                self._object["IfMatch"] = answer["ETag"]
                whole = answer.get("ContentRange", "").rpartition("/")[2]
                self.size = int(whole or answer["ContentLength"])
                try:
                    return answer["Body"].read()
                except BotoCoreError:  # botocore repeats a request only until its headers arrive.
                    if not (tries := tries - 1):
                        raise
