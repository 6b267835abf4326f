"""Writing a ranked list and the files that go beside it, on one machine or on a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING

from mailmargin.campaign.columns.scored_list import free_name
from mailmargin.campaign.columns.survey import Habits
from mailmargin.campaign.mailing.destination import Destination
from mailmargin.campaign.mailing.list_options import ListOptions
from mailmargin.campaign.mailing.merging import KEPT, Assembler, added_columns
from mailmargin.campaign.mailing.planning import ListSummary, plan_list
from mailmargin.campaign.tables import Table
from mailmargin.campaign.workers import in_turn, workers
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath

if TYPE_CHECKING:
    from mailmargin.campaign.response_model import ResponseModel


def write_list(
    model: "ResponseModel", table: Table, out: StrPath, options: ListOptions, other_inputs: Sequence[StrPath] = ()
) -> ListSummary:
    """Rank `table` into the file `out`, or into a new folder of Parquet files if `out` ends in a slash."""
    inputs = [table.path, *options.suppress, *other_inputs]
    mail = Destination.named(out, table.path, Habits(options.decimal, options.date_order), options.out_separator)
    control = mail.beside("control")
    removed = mail.beside("removed")
    record = mail.beside("record")
    mail.check(inputs)
    if options.control and mail.is_stream:
        raise InputError(f"A control group goes beside the list, and {out} has no place for it. Name a file.")
    if options.control:
        control.check(inputs)
    # On one machine the parts go in turn, so that memory does not grow with the number of cores.
    spread = workers(options.scheduler) if options.scheduler else nullcontext(in_turn)
    # The stack puts the files in place together, or none of them.
    with mail.scratch() as scratch, spread as run, ExitStack() as outputs:
        plan = plan_list(model, table, options, scratch, run)
        summary, why = plan.summary, plan.removals.why
        assembler = Assembler(plan.scoring, plan.ranking.template, summary.eligible, options.reasons)
        files = [(mail, assembler.choosing(options.columns), plan.mailed)]
        notes = []
        if options.columns and not mail.is_stream:
            record.check(inputs)
            files.append((record, assembler, plan.mailed))
            notes.append(f"{record.path} is the same list with every column. Keep it, for `results --mailed`.")
        if options.control:
            files.append((control, assembler, plan.held_back))
            notes.append(f"The control group is in {control.path}.")
        if summary.eligible < summary.rows and mail.is_stream:
            notes.append("To see who was removed and why, write the list to a file.")
        elif summary.eligible < summary.rows:
            removed.check(inputs)
            files.append((removed, assembler._replace(reasons=False, removed=plan.removals.reasons), why != KEPT))
            notes.append(f"{removed.path} says who was removed, and why.")
        escaped = sum(
            outputs.enter_context(destination.written(rows, plan.ranking.stretches(wanted, why), run))
            for destination, rows, wanted in files
        )
    written = [destination for destination, _, _ in files]
    stale = [] if mail.is_stream else [file for file in (control, removed, record) if file not in written]
    notes += filter(None, (destination.put_aside(inputs) for destination in stale))
    return summary._replace(notes=[*notes, *summary.notes, *_notes(assembler, escaped)])


def _notes(assembler: Assembler, escaped: int) -> Iterator[str]:
    columns = assembler.template.columns
    for name in (*added_columns(assembler.template), "rank", "decile"):
        if name in columns:
            yield f"The input has its own {name!r}, which is unchanged. Ours is {free_name(name, columns)!r}."
    if escaped:
        yield f"{escaped:,} cells that a spreadsheet would run as formulas were escaped with a leading apostrophe."
