"""A file's text, in whichever encoding a spreadsheet or a shell saved it."""

import codecs
import gzip
import io
import re
import unicodedata
import zlib
from pathlib import Path

from monoceros.sim.scenario import InputError

MAX_FILE_BYTES = 2**29

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CODE_FENCE = re.compile(r"\A\s*```.*|^```\s*\Z", re.MULTILINE)
_GZIP = b"\x1f\x8b"


def read_text(path: Path) -> str:
    """With every line ending in a newline alone."""
    content = read_bytes(path)
    if content.startswith(_WORKBOOKS):
        raise InputError(f"{path} is a workbook or an archive; save its sheet as CSV")
    try:
        text = _decode(content)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not text; give CSV, YAML, JSON or a recording's folder")
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\r\r\n", "\n").replace("\r\n", "\n")
    # Full-width digits and no-break spaces become plain ones.
    text = unicodedata.normalize("NFKC", text.replace("\r", "\n"))
    if "```" in text:
        text = _CODE_FENCE.sub("", text)
    if not text.strip():
        raise InputError(f"{path} is empty")
    return text


def read_bytes(path: Path) -> bytes:
    """Gzip is undone."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if content.startswith(_GZIP):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, which is the limit")
    return content


def _decode(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding)
    if content[:4].count(0) == 2:
        return content.decode("utf-16-le" if content[0] else "utf-16-be")
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252")  # What Excel writes as plain CSV.
