"""The `fsdelib` command. Numerical libraries load only once a subcommand runs."""

import atexit
import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, override

import typer
from typer.core import TyperGroup

from fsdelib.cli.fit import run_fit
from fsdelib.cli.identify import run_identify
from fsdelib.cli.plan import run_plan
from fsdelib.cli.simulate import run_simulate

if TYPE_CHECKING:
    from typer._click import Context

# Most of a short run is imports, whose objects stay alive: collecting them only costs time.
GC_THRESHOLD = 200_000
USAGE_EXIT_CODE = 2


def _print_diagnostic(label: str, message: object) -> None:
    """Print one line on standard error."""
    typer.echo(f"{label}: {' '.join(str(message).split())}", err=True)


@contextmanager
def _report_user_errors() -> Iterator[None]:
    """Print each warning, and each error that the user can correct, as one line."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _print_diagnostic("Warning", message)
        try:
            yield
        except BrokenPipeError:
            raise  # Typer exits silently when a pipe is closed
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else error
            _print_diagnostic("Error", message)
            raise typer.Exit(1) from None
        except (ValueError, MemoryError) as error:
            _print_diagnostic("Error", str(error) or "There is not enough memory.")
            raise typer.Exit(1) from None
        except typer.TyperException as error:
            _print_diagnostic("Error", error.format_message())
            raise typer.Exit(USAGE_EXIT_CODE) from None


class _CommandGroup(TyperGroup):
    """A group of commands that reports errors with no traceback or usage text."""

    @override
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        with _report_user_errors():
            return super().parse_args(ctx, args or ["--help"])

    @override
    def invoke(self, ctx: Context) -> object:
        with _report_user_errors():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_CommandGroup,
    help="Simulate and estimate SDEs driven by fractional noise, dY = b(Y) dt + sigma dB^H.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("fit")(run_fit)
app.command("simulate")(run_simulate)
app.command("identify")(run_identify)
app.command("plan")(run_plan)


def main() -> None:
    """Run the command."""
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    app()
