"""The command line: arguments and printing. Data goes to stdout and progress to stderr."""

import errno
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from eegframe import api
from eegframe.errors import InputError
from eegframe.spec.targets import LEVELS, METRICS

TASKS_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

Command = Callable[..., Any]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Stopped. What was finished is kept; the same command goes on from there.", err=True)
            ctx.exit(INTERRUPTED)


def _shard(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise click.BadParameter(f"found {text!r}, but expected I/N, such as 1/8")
    return int(match[1]), int(match[2])


store_option = click.option("--store", metavar="DIR", help="The store. [default: $EEGFRAME_STORE, else ./results]")
study_option = click.option("--study", metavar="NAME", help="Only this study of the store.")
device_option = click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Processes on this machine. [default: chosen for you]"
)
format_option = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json", "parquet"]), default="table", show_default=True
)
output_option = click.option("--output", "-o", default="-", metavar="FILE", help="Write to this file, not to stdout.")


def statistics_options(command: Command) -> Command:
    command = click.option("--confidence", metavar="X", help="How often an interval should cover the truth.")(command)
    command = click.option("--level", type=click.Choice(LEVELS))(command)
    return click.option("--metric", type=click.Choice(list(METRICS)))(command)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="eegframe")
def main() -> None:
    """Does an EEG model survive a smaller cap, and does it need more participants or more data from each?

    Try `eegframe run demo`, or `eegframe init FOLDER` on your own recordings.
    """


@main.command()
@click.argument("folder")
@click.option("--output", "-o", default="study.yaml", show_default=True, metavar="FILE", help="The spec to write.")
@click.option("--store", hidden=True, expose_value=False)
def init(folder: str, output: str) -> None:
    """Look at a data folder and write a starter spec."""
    _show(api.init(folder, output))
    _show(f"\nWrote {output}. Read it, fill in any ???, and give it to `eegframe run`.")


@main.command()
@click.argument("spec")
@store_option
@device_option
@workers_option
def run(spec: str, store: str | None, device: str, workers: int | None) -> None:
    """Plan, execute, report and advise. SPEC is a YAML file or a bundled spec, such as demo."""
    steps = api.run_steps(spec, store, device=device, workers=workers)
    _show(f"{(planned := next(steps))}\n")
    _show(summary := next(steps))
    page = next(steps)
    _show(f"\n{api.advise(store, study=planned.study)}\n\nReport: {page}")
    sys.exit(0 if summary.ok else TASKS_FAILED)


@main.command()
@click.argument("spec")
@store_option
def plan(spec: str, store: str | None) -> None:
    """Check a spec with its data and checkpoints, and write its task table."""
    _show(api.plan(spec, store))


@main.command()
@store_option
@study_option
@device_option
@workers_option
@click.option("--where", metavar="SQL", help="Only the tasks that meet this condition, with their parents.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Do share I of N, counting from 0 or from 1.")
@click.option("--slurm", is_flag=True, help="Submit the work to Slurm.")
@click.option("--sbatch", metavar="NAME[=VALUE]", multiple=True, help="Any option of sbatch, such as time=8:00:00.")
@click.option("--max-jobs", type=int, metavar="N", help="Slurm jobs at once. [default: 64]")
@click.option("--job-minutes", type=float, metavar="X", help="Work per Slurm job, on one core. [default: 30]")
@click.option("--wait", is_flag=True, default=None, help="Stay until the Slurm jobs have ended.")
def execute(slurm: bool, **options: Any) -> None:
    """Run what is pending, and try again what failed."""
    for_slurm = {name: options.pop(name) for name in ("sbatch", "max_jobs", "job_minutes", "wait")}
    given = {name: value for name, value in for_slurm.items() if value not in (None, ())}
    if given and not slurm:
        raise InputError(f"--{next(iter(given)).replace('_', '-')} applies to Slurm jobs. Add --slurm.")
    summary = api.execute(slurm=slurm and given, **options)
    _show(summary)
    sys.exit(0 if summary.ok else TASKS_FAILED)


@main.command()
@store_option
@study_option
def status(store: str | None, study: str | None) -> None:
    """Show progress, failures and their causes."""
    found = api.status(store, study=study)
    _show(found)
    sys.exit(0 if found.ok else TASKS_FAILED)


@main.command()
@store_option
@study_option
@click.option(
    "--format", "formats", type=click.Choice(["svg", "png", "pdf"]), multiple=True, help="Also export each figure."
)
def report(store: str | None, study: str | None, formats: tuple[str, ...]) -> None:
    """Write report.html, which opens offline, in the store."""
    _show(api.report(store, study=study, formats=formats))


@main.command()
@click.argument("query")
@store_option
@study_option
@format_option
@output_option
def sql(query: str, store: str | None, study: str | None, form: str, output: str) -> None:
    """Query the results. QUERY is SQL text, a .sql file, or the name of a bundled query or a view."""
    _write(api.sql(query, store, study=study), form, output)


@main.command()
@store_option
@study_option
@click.option("--cost-per-participant", metavar="X", help="To recruit and set up one participant, in any unit.")
@click.option("--cost-per-segment", metavar="X", help="To record and label one segment.")
@click.option("--budget", metavar="X", help="Recommend the best study that costs at most this.")
@click.option("--target", metavar="X", help="Say how many to recruit for an 80% chance of this score.")
@click.option("--precision", metavar="X", help="Say how many test participants give an interval of this half-width.")
@click.option("--subgroups", metavar="FIELD", help="Report the score for each value of this field.")
@click.option("--margin", metavar="X", help="The score that a smaller montage may lose.")
@click.option("--resamples", metavar="N", help="The learning curves that are drawn for a forecast.")
@click.option("--seed", metavar="N", help="Decides those draws.")
@statistics_options
def advise(**options: Any) -> None:
    """Say whom to recruit and which electrodes to keep. Options override the spec's `advice` section."""
    _show(api.advise(**options))


@main.command()
@click.argument("first")
@click.argument("second")
@store_option
@study_option
@statistics_options
@format_option
@output_option
def compare(
    first: str, second: str, store: str | None, study: str | None, form: str, output: str, **settings: Any
) -> None:
    """Test paired differences between two conditions, such as model=cbramod,pooling=roi and model=bandpower."""
    from eegframe.statistics.advise import narrowed

    frame = api.open(store, study=study).compare(first, second, **settings)
    _write(narrowed(frame) if form == "table" else frame, form, output)


@main.command()
@click.argument("condition")
@click.option("--output", "-o", required=True, metavar="DIR", help="The new folder to write.")
@store_option
@study_option
@device_option
def export(condition: str, output: str, store: str | None, study: str | None, device: str) -> None:
    """Fit a condition, such as model=tangent_space, on all participants, and write it as a model of its own."""
    _show(api.export(condition, output, store, study=study, device=device))
    _show(f"\nWrote {output}. Apply it with `eegframe predict {output} FILE`.")


@main.command()
@click.argument("folder", metavar="DIR")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@device_option
@format_option
@output_option
@click.option("--store", hidden=True, expose_value=False)
def predict(folder: str, files: tuple[str, ...], device: str, form: str, output: str) -> None:
    """Apply an exported model to recordings, with one row for each segment."""
    model = api.load(folder)
    frame = model.predict(files, device=device)
    if model.classes:
        click.echo(f"The probabilities are those of {', '.join(model.classes)}.", err=True)
    _write(frame, form, output)


@main.command()
@store_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def clean(store: str | None, yes: bool) -> None:
    """Remove results that no current plan uses, and merge small parts."""
    cleaning = api.clean(store)
    _show(cleaning)
    try:
        confirmed = not cleaning.empty and (yes or click.confirm("Go ahead?", err=True))
    except click.Abort:
        raise InputError("No answer came, so nothing was deleted. Without a terminal, add --yes.") from None
    if confirmed:
        cleaning.apply()
        _show("Done.")


@main.command()
@click.option("--store", hidden=True, expose_value=False)
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    _show(f"{json.dumps(api.schema(), indent=1, ensure_ascii=False)}\n".encode())


def _show(result: object) -> None:
    """Print a result as a line of text, or bytes as they are. Exit quietly if the pipe's reader has gone."""
    try:
        click.echo(result, nl=not isinstance(result, bytes))
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second on Windows
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail too
        sys.exit(1)


def _write(frame: Any, form: str, output: str) -> None:
    from eegframe.output import export

    if form == "parquet" and output == "-" and sys.stdout.isatty():
        raise InputError("Parquet is not text. Give it a file with --output.")
    data = export(frame, form)  # before the file is opened, so that a failure leaves it alone
    if output == "-":
        _show(data)
    else:
        Path(output).write_bytes(data)
