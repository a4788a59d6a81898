"""A progress bar on a terminal's stderr."""

import sys

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from repairwatch.cli.display.tables import console


def progress_bar() -> Progress:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    is_off = not sys.stderr.isatty()
    return Progress(*columns, console=console(stderr=True), transient=True, disable=is_off, redirect_stdout=False)
