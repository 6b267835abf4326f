"""What an .xlsx sheet shows that calamine, the library which reads its cells, does not see or cannot read.

Calamine is many times faster than a reader in Python. So the sheet's XML is only searched, and the few cells that
calamine would get wrong are rewritten as the text that Excel shows.
"""

import io
import itertools
import posixpath
import re
import zipfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from xml.etree import ElementTree

from mailmargin.campaign.tables.layout import HEAD_ROWS
from mailmargin.support.errors import InputError

WORKBOOK = "xl/workbook.xml"
_STYLES = "xl/styles.xml"
_RELATIONS = "xl/_rels/workbook.xml.rels"
# Calamine takes 32 bytes for every cell of the rectangle that holds the values, filled or not.
_SMALL_RECTANGLE = 5_000_000  # Cells.
_SPARSEST = 100  # Cells of a larger rectangle for each that is filled.
_BUILT_IN_FORMATS = {"18": "h:mm", "19": "h:mm:ss", "20": "h:mm", "21": "h:mm:ss", "45": "mm:ss", "46": "[h]:mm:ss"}
_SECONDS_A_DAY = 86_400


class Cell(NamedTuple):
    """A position, counted from 0."""

    row: int
    column: int


class Sheet(NamedTuple):
    workbook: bytes  # The whole file, with this sheet mended.
    head: bytes  # The same with only the sheet's first rows, since calamine parses all that it is given.
    hidden_rows: int
    errors: list[str]  # The addresses of cells such as #NAME?, which were emptied.
    merged_down: dict[Cell, int]  # For a cell that is merged with those below it, the last of their rows.


def sheet_names(archive: zipfile.ZipFile) -> list[str]:
    return [sheet.attrib["name"] for sheet in _parsed(archive, WORKBOOK).iterfind(".//{*}sheet")]


def mended_sheet(archive: zipfile.ZipFile, name: str, where: str, skip_hidden: bool) -> Sheet:
    member = _member_of(archive, name)
    xml = archive.read(member)
    tags = re.search(rb"<(\w+:)?sheetData", xml)
    prefix = (tags[1] or b"") if tags else b""
    _refuse_stray_cell(xml, prefix, where)
    xml, hidden = _hidden_rows(xml, prefix, skip_hidden)
    errors: list[str] = []

    def emptied(cell: re.Match[bytes]) -> bytes:
        errors.append(_address(cell[0]))
        return b"<%sc%s/>" % (prefix, _without_type(cell["attributes"]))

    if b' t="e"' in xml:
        xml = _cells_with(rb' t="e"', prefix).sub(emptied, xml)
    if shown := _shown_as_text(archive):
        styled = _cells_with(rb' s="(?P<style>%s)"' % b"|".join(shown), prefix)
        xml = styled.sub(partial(_as_text, shown, prefix), xml)
    merges = re.findall(rb'mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"', xml)
    merged_down = {Cell(int(top) - 1, _number(letters) - 1): int(end) - 1 for letters, top, end in merges if top != end}
    past_head = next(itertools.islice(re.finditer(rb"<%srow[ >]" % prefix, xml), HEAD_ROWS, None), None)
    whole = _repacked(archive, member, xml)
    if past_head is None:
        return Sheet(whole, whole, hidden, errors, merged_down)
    head = xml[: past_head.start()] + b"</%ssheetData></%sworksheet>" % (prefix, prefix)
    return Sheet(whole, _repacked(archive, member, head), hidden, errors, merged_down)


def _hidden_rows(xml: bytes, prefix: bytes, emptied: bool) -> tuple[bytes, int]:
    """The sheet, with its hidden rows emptied if so asked, and how many of those hold a value."""
    if b"hidden=" not in xml:
        return xml, 0
    rows = re.compile(rb'(<%srow [^>]*hidden="(?:1|true)"[^>]*)(?<!/)>.*?</%srow>' % (prefix, prefix), re.DOTALL)
    value = re.compile(rb"</%s(?:v|is)>" % prefix)
    filled = sum(1 for row in rows.finditer(xml) if value.search(row[0]))
    return (rows.sub(rb"\1/>", xml) if emptied else xml), filled


def _member_of(archive: zipfile.ZipFile, name: str) -> str:
    sheet = next(sheet for sheet in _parsed(archive, WORKBOOK).iterfind(".//{*}sheet") if sheet.get("name") == name)
    relation = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(link.attrib["Target"] for link in _parsed(archive, _RELATIONS) if link.get("Id") == relation)
    return posixpath.normpath(posixpath.join("/xl", target)).removeprefix("/")


def _parsed(archive: zipfile.ZipFile, member: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(member))


def _repacked(archive: zipfile.ZipFile, member: str, xml: bytes) -> bytes:
    """Uncompressed, and without the other sheets."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as copy:
        copy.writestr(member, xml)
        for other in set(archive.namelist()) - {member}:
            if other.endswith((".xml", ".rels")) and posixpath.dirname(other) in ("", "_rels", "xl", "xl/_rels"):
                copy.writestr(other, archive.read(other))
    return packed.getvalue()


def _refuse_stray_cell(xml: bytes, prefix: bytes, where: str) -> None:
    last_row = re.match(rb'[^>]* r="([0-9]+)"', xml[(at := xml.rfind(b"<%srow " % prefix)) : at + 500])
    widest = max(map(_number, set(re.findall(rb' r="([A-Z]{2,3})[0-9]', xml))), default=26)
    if last_row is None or int(last_row[1]) * widest <= _SMALL_RECTANGLE:
        return
    most = _SPARSEST * (xml.count(b"</%sv>" % prefix) + xml.count(b"</%sis>" % prefix))
    if int(last_row[1]) * widest <= most:
        return
    # Only now is it worth leaving out the cells that have a style but no value.
    filled = re.findall(rb' r="([A-Z]{1,3})([0-9]+)"[^>]*(?<!/)>(?!</)', xml)
    if filled:
        lowest = max(filled, key=lambda cell: int(cell[1]))
        furthest = max(filled, key=lambda cell: _number(cell[0]))
        if int(lowest[1]) * _number(furthest[0]) > max(most, _SMALL_RECTANGLE):
            cells = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, furthest)))
            raise InputError(f"In {where}, values lie far outside the table, out to {cells}. Delete the stray cells.")


def _cells_with(attribute: bytes, prefix: bytes) -> re.Pattern[bytes]:
    """Matches each cell that has this attribute and is not empty."""
    return re.compile(
        rb"<%sc(?P<attributes>(?= )[^>]*?%s[^>]*)(?<!/)>(?P<content>.*?)</%sc>" % (prefix, attribute, prefix), re.DOTALL
    )


def _shown_as_text(archive: zipfile.ZipFile) -> dict[bytes, Callable[[float], str | None]]:
    """By the number of each style that shows a code or a time, how it spells a value."""
    if _STYLES not in archive.namelist():
        return {}
    styles = _parsed(archive, _STYLES)
    own = {form.get("numFmtId"): form.get("formatCode", "") for form in styles.iterfind("{*}numFmts/{*}numFmt")}
    shown: dict[bytes, Callable[[float], str | None]] = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        form = (_BUILT_IN_FORMATS | own).get(style.get("numFmtId", ""), "")
        bare = re.sub(r'\[\$[^\]]*\]|[\\"]|;@$', "", form).lower()
        if re.fullmatch(r"00+([ -]0+)*", bare):
            shown[b"%d" % number] = partial(_padded, bare)
        elif re.fullmatch(r"\[?(h+|m+)\]?:(mm|ss)(:ss)?(\.0+)?( am/pm)?", bare):
            shown[b"%d" % number] = partial(_time, bare.startswith("["))
    return shown


def _padded(form: str, value: float) -> str | None:
    """As in 02494 for the format 00000, or 02494-1234 for 00000-0000."""
    places = form.count("0")
    if not (value.is_integer() and 0 <= value < min(10**places, 1e15)):
        return None
    digits = iter(f"{int(value):0{places}d}")
    return "".join(next(digits) if mark == "0" else mark for mark in form)


def _time(is_duration: bool, days: float) -> str | None:
    if not 0 <= days < (1e6 if is_duration else 1):  # A larger number is a date, with only its time shown.
        return None
    minutes, seconds = divmod(round(days * _SECONDS_A_DAY), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}"


def _as_text(shown: dict[bytes, Callable[[float], str | None]], prefix: bytes, cell: re.Match[bytes]) -> bytes:
    number = re.search(rb"v>([0-9]+\.?[0-9]*(?:[eE][+-]?[0-9]+)?)<", cell["content"])
    if number is None or re.search(rb' t="(?!n")', cell["attributes"]):
        return cell[0]
    text = shown[cell["style"]](float(number[1]))
    if text is None:
        return cell[0]
    attributes = _without_type(cell["attributes"])
    return b'<%sc%s t="str"><%sv>%s</%sv></%sc>' % (prefix, attributes, prefix, text.encode(), prefix, prefix)


def _without_type(attributes: bytes) -> bytes:
    return re.sub(rb' t="\w+"', b"", attributes)


def _address(cell: bytes) -> str:
    found = re.search(rb' r="(\w+)"', cell)
    return found[1].decode() if found else "a cell"


def _number(letters: bytes) -> int:
    """Of a column: 1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
