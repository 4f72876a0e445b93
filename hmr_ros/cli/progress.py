"""Progress bars, on standard error."""

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def progress() -> Progress:
    return Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), refresh_per_second=2
    )
