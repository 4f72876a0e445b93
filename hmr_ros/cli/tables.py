"""Tables, on standard output."""

import sys

from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 240).print(table)
