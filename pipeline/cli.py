"""The command line. Each command is a thin call of the function of its name in `radshear.pipeline`."""

import json
import signal
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import click

from radshear import pipeline
from radshear.catalogues.errors import InputError
from radshear.cluster.errors import ClusterError
from radshear.models.errors import WeightsError
from radshear.pipeline.config import RUN_SECTIONS, Config, Until, options_of, resolve
from radshear.pipeline.errors import PointingsFailed
from radshear.pipeline.names import CATALOGUE, REPORT
from radshear.pipeline.reporting.inspection import format_inspection
from radshear.pipeline.reporting.scores import format_scores
from radshear.pipeline.reporting.shear_text import format_shear

ALIASES = {"data_column": ["--datacolumn"], "spw": ["--spws"]}
"""As CASA and WSClean spell them."""
PATH = click.Path(path_type=Path)
OUT = click.option("--out", type=PATH, required=True, metavar="DIR", help="The output folder.")
CONFIG = click.option("--config", type=PATH, metavar="FILE", help="A TOML file. Options override it.")
SOURCES = click.option("--sources", type=PATH, metavar="FILE", help="Positions to measure; by default, those found.")
OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace the earlier work in the output folder.")


def settings_of(*sections: str) -> Callable[[Any], Any]:
    """A decorator that gives a command an option for each setting. The configuration checks the values."""

    def decorate(command: Any) -> Any:
        defaults = Config()
        for name, (keys, field) in reversed(options_of(sections).items()):
            flag, kind = "--" + name.replace("_", "-"), field.annotation
            if NoneType in get_args(kind):
                kind = get_args(kind)[0]
            default: Any = reduce(getattr, keys, defaults)
            shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
            note = ""
            extra: dict[str, Any] = {"metavar": "VALUE"}
            if kind is bool:
                flag, extra = f"{flag}/--no-{flag[2:]}", {"default": None}
            elif get_origin(kind) is Literal:
                extra = {"type": click.Choice(get_args(kind), case_sensitive=False)}
            elif get_origin(kind) is tuple and ... in get_args(kind):
                extra = {"metavar": "VALUE", "multiple": True, "callback": lambda _context, _option, got: got or None}
                note = " Repeat it for each."
            elif get_origin(kind) is tuple:
                extra = {"nargs": len(get_args(kind)), "metavar": " ".join("ABCD"[: len(get_args(kind))])}
            text = f"{field.description}{note}{'' if default in (None, ()) else f'  [default: {shown}]'}"
            command = click.option(flag, *ALIASES.get(name, ()), name, help=text, **extra)(command)
        return command

    return decorate


def _json(values: Any) -> str:
    """With null for what is not finite."""
    return json.dumps(json.loads(json.dumps(values), parse_constant=lambda _: None))


class Commands(click.Group):
    """Turns the errors that a user can mend into messages."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (InputError, WeightsError, ClusterError, PointingsFailed, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="radshear", prog_name="radshear")
def main() -> None:
    """Weak-lensing galaxy shapes from radio Measurement Sets."""


@main.command()
@click.argument("measurement_sets", metavar="MS...", nargs=-1, type=PATH)
@OUT
@click.option("--manifest", type=PATH, metavar="FILE", help="A table of Measurement Sets (ms) and lists (sources).")
@SOURCES
@CONFIG
@click.option("--until", type=click.Choice(get_args(Until)), default="shapes", help="The last stage to run.")
@click.option("--dry-run", is_flag=True, help="Check the inputs, and print the plan and any job scripts.")
@OVERWRITE
@settings_of(*RUN_SECTIONS)
def run(**arguments: Any) -> None:
    """Measure galaxy shapes, and write DIR/catalogue.fits."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too cancels the jobs
    pipeline.run(**arguments)


@main.command()
@click.argument("measurement_sets", metavar="MS...", nargs=-1, required=True, type=PATH)
@SOURCES
@CONFIG
@settings_of("preset", "input", "instrument", "imaging", "sky")
def inspect(**arguments: Any) -> None:
    """Print what a run would use, and what it would cost."""
    click.echo("\n\n".join(format_inspection(report) for report in pipeline.inspect(**arguments)))


@main.command()
@click.argument("catalogue", type=PATH)
@click.option(
    "--out", type=PATH, metavar="DIR", help="A folder for the calibrated shears, ξ±, the profile and the maps."
)
@click.option("--json", "as_json", is_flag=True, help="Print only JSON: g1, g2, g1_err, g2_err and n, and any bins.")
@CONFIG
@OVERWRITE
@settings_of("shear")
def shear(as_json: bool, **arguments: Any) -> None:
    """Turn a catalogue's shapes into calibrated shear."""
    result = pipeline.shear(**arguments)
    bins = [dict(zip(row.colnames, row.as_void().tolist(), strict=True)) for row in result.bins]
    click.echo(_json(result.mean._asdict() | ({"bins": bins} if bins else {})) if as_json else format_shear(result))


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="Where to write it. By default DIR/report.html.")
def report(folder: Path, out: Path | None) -> None:
    """Write a run's HTML report, and print its null tests."""
    for test in pipeline.report(folder, out):
        click.echo(f"{test.name:<20}{test.verdict:<12}{test.finding}")
    click.echo(f"\nReport: {out or folder / REPORT}")


@main.command()
@OUT
@CONFIG
@OVERWRITE
@settings_of("simulate")
def simulate(**arguments: Any) -> None:
    """Write a simulated Measurement Set, its source list and its truth."""
    pipeline.simulate(**arguments)


@main.command()
@click.argument("catalogue", type=PATH)
@click.argument("truth", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each metric as [value, error].")
def evaluate(catalogue: Path, truth: Path, as_json: bool) -> None:
    """Score a catalogue against a simulation's truth."""
    results = pipeline.evaluate(catalogue, truth)
    click.echo(_json(results) if as_json else format_scores(results))


@main.command()
@OUT
@CONFIG
@OVERWRITE
@settings_of("preset", "train")
def train(**arguments: Any) -> None:
    """Train the networks. The same command goes on after an interruption."""
    pipeline.train(**arguments)


@main.command()
@OUT
@CONFIG
@OVERWRITE
@settings_of("preset", "tune")
def tune(**arguments: Any) -> None:
    """Search for HQS's λ, σ_1 and σ_K, and rank their importance."""
    result = pipeline.tune(**arguments)
    for name, value in result["values"].items():
        click.echo(f"{name:<12}{value:>8.3g}   importance {result['importance'][name]:.0%}")
    click.echo(f"PSNR {result['psnr']:.2f} dB, against {result['first_psnr']:.2f} with the weights' own values")


@main.command()
@click.option("--out", type=PATH, default="radshear-demo", metavar="DIR", show_default=True, help="The output folder.")
@OVERWRITE
def demo(out: Path, overwrite: bool) -> None:
    """Simulate a small field behind a cluster, measure it, and map the mass."""
    click.echo(format_scores(pipeline.demo(out, overwrite=overwrite)))
    click.echo(f"\nCatalogue: {out / CATALOGUE}\nReport:    {out / REPORT}\nStages:    {out / 'stages.png'}")
    click.echo(f"The cluster's mass, recovered and true: {out / 'mass.png'}")


@main.command()
@CONFIG
@settings_of("preset")
def config(config: Path | None, **options: Any) -> None:
    """Print every setting as TOML, with what it means."""
    click.echo(resolve(config, ("preset",), options).to_toml())
