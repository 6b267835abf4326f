"""Tables for the terminal. Cells are plain text: neither Rich's markup nor control characters take effect."""

from collections.abc import Iterable, Sequence

from mailmargin.support.text import printable


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = "", left: int = 1) -> None:
    """Print a short table whose first `left` columns are words and whose others are figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(Text(printable(header)), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # A pipe has no edge to wrap at.
    if title:
        console.print(Text(printable(title), style="bold"))
    console.print(table)
