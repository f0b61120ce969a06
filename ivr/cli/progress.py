"""Progress of long work, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def shown_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal; elsewhere a line for each quarter of a stage."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    printed: set[tuple[str, int]] = set()
    bars = Progress(console=console, transient=True, disable=not console.is_terminal)

    def report(stage: str, done: int, total: int) -> None:
        if console.is_terminal:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)
        elif (quarter := (stage, 4 * done // max(total, 1))) not in printed:
            printed.add(quarter)
            print(f"{stage}: {done} of {total}", file=sys.stderr, flush=True)

    if console.is_terminal:
        with bars:
            yield report
    else:
        yield report
