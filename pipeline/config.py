"""The one configuration behind the TOML file, the command line's options and Python's keywords."""

import difflib
import tomllib
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic.fields import FieldInfo

from radshear.catalogues.errors import InputError
from radshear.cluster.settings import ClusterSettings
from radshear.models.training.recipe import Recipe, Tuning
from radshear.pipeline.lensing.settings import ShearSettings
from radshear.pipeline.presets import PRESETS
from radshear.pipeline.simulation.settings import Simulation

Until = Literal["dirty", "facets", "stamps", "shapes"]
Keys = tuple[str, ...]


class Section(BaseModel):
    """A table of the TOML file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Input(Section):
    """What is read."""

    data_column: str | None = Field(None, description="By default CORRECTED_DATA if there is one, else DATA.")
    field: str | None = Field(None, description="Fields by number or name, such as 0,2~4 or 'COSMOS*'. By default all.")
    spw: str | None = Field(None, description="Spectral windows and their channels, such as 0,2:5~20. By default all.")
    channel_range: tuple[NonNegativeInt, NonNegativeInt] | None = Field(
        None, description="The first channel of each window, and the one after the last."
    )
    uvrange: str | None = Field(None, description="Projected baselines, such as 1~100klambda, >500m or <20km.")
    minuv_l: float | None = Field(None, ge=0, description="The shortest projected baseline, in wavelengths.")
    maxuv_l: float | None = Field(None, gt=0, description="The longest projected baseline, in wavelengths.")
    block_samples: int = Field(
        4_000_000, ge=50_000, description="Rows × channels that a worker holds at once, at 220 bytes each."
    )
    ra_column: str | None = Field(None, description="The list's right ascension, if its name is unusual.")
    dec_column: str | None = Field(None, description="The list's declination, if its name is unusual.")
    id_column: str | None = Field(None, description="The list's identifier, if its name is unusual.")


class Instrument(Section):
    """Effects that would otherwise be read as shapes."""

    smearing: Literal["auto", "on", "off", "bandwidth", "time"] = Field(
        "auto", description="Whether channels and dumps smear the sky. `auto` asks the data."
    )
    beam: str = Field("dish", description="The primary beam: `dish`, `none`, or a FITS image or cube.")
    spectra: bool = Field(True, description="Fit spectral indices. Otherwise every spectrum is flat.")


class Imaging(Section):
    """How facets are made."""

    weighting: Literal["optimal", "natural", "uniform", "briggs"] = Field(
        "optimal", description="Of the facets. Optimal weights count the unsubtracted sky as noise."
    )
    robust: float = Field(-0.5, ge=-5, le=5, description="Briggs's parameter.")
    taper: float | None = Field(
        None, ge=0, le=16, description="Inner taper, in a facet's uv cells. By default 0.7 if optimal, else none."
    )
    pixel: float | None = Field(None, gt=0, le=40, description="Arcseconds. By default it follows from the baselines.")
    field_size: float | None = Field(
        None, gt=0, le=57, description="Degrees across the field. By default the listed area, or the primary beam."
    )


class Sky(Section):
    """How the sky is found and subtracted."""

    subtract: bool = Field(True, description="Remove every other source from each facet.")
    cycles: int = Field(8, ge=1, le=50, description="The most major cycles. They stop once the noise does.")
    threshold: float = Field(4.0, ge=3.5, description="Signal-to-noise ratio above which a peak is subtracted.")
    catalogue_threshold: float = Field(7.0, ge=3.5, description="The same for the catalogue, when there is no list.")
    position_error: float = Field(0.5, ge=0, le=60, description="Arcseconds by which listed positions may be off.")
    response: bool = Field(True, description="Measure weights and the response to shear, which `radshear shear` needs.")


class Networks(Section):
    """Which networks run."""

    weights: Path | None = Field(None, description="A folder from `radshear train`. By default the shipped weights.")
    batch_size: int | None = Field(None, ge=1, description="Stamps at a time. By default what suits the device.")


class Config(Section):
    """Every setting."""

    preset: Literal["default", "paper", "shipped"] = Field(
        "default", description="`paper` images and trains as published. `shipped` trains as the shipped weights were."
    )
    input: Input = Input()
    instrument: Instrument = Instrument()
    imaging: Imaging = Imaging()
    sky: Sky = Sky()
    networks: Networks = Networks()
    cluster: ClusterSettings = ClusterSettings()
    shear: ShearSettings = ShearSettings()
    simulate: Simulation = Simulation()
    train: Recipe = Recipe()
    tune: Tuning = Tuning()

    def dump(self, *sections: str) -> dict[str, Any]:
        """Some sections, or all, as plain values. Settings that follow from the data are left out."""
        return self.model_dump(mode="json", exclude_none=True, include=set(sections) or None)

    def to_toml(self) -> str:
        """A configuration file with every setting and its meaning. Those that follow from the data are comments."""
        lines: list[str] = []
        table: Keys = ()
        for keys, field in settings():
            if keys[:-1] != table:
                table = keys[:-1]
                lines += ["", f"[{'.'.join(table)}]"]
            value = reduce(getitem, keys, self.model_dump(mode="json"))
            assignment = f"# {keys[-1]} =" if value is None else tomli_w.dumps({keys[-1]: value}, indent=0)
            lines += [f"# {field.description}", assignment.replace("\n", "").replace(",]", "]")]
        return "\n".join(lines)


RUN_SECTIONS = ("preset", "input", "instrument", "imaging", "sky", "networks", "cluster")


def settings(model: type[BaseModel] = Config, keys: Keys = ()) -> Iterator[tuple[Keys, FieldInfo]]:
    """The path and description of every setting."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from settings(type(field.default), (*keys, name))
        else:
            yield (*keys, name), field


def options_of(sections: Keys) -> dict[str, tuple[Keys, FieldInfo]]:
    """The settings of some sections, by their names as options: the keys below the section, joined."""
    return {
        field.title or "_".join(keys[1:] or keys): (keys, field) for keys, field in settings() if keys[0] in sections
    }


def resolve(
    config: "Config | str | Path | None", sections: Keys, options: dict[str, Any], implied: dict[str, Any] | None = None
) -> Config:
    """Defaults, overridden in turn by the preset, `implied`, a file or object, and the options that are not None."""
    given = config.model_dump(exclude_unset=True) if isinstance(config, Config) else _read(config)
    known = options_of(sections)
    names = {}
    for name, value in options.items():
        if name not in known:
            raise InputError(f"There is no option {name}.{_suggest(name, list(known))}")
        if value is not None:
            names[known[name][0]] = "--" + name.replace("_", "-")
            for key in reversed(known[name][0]):
                value = {key: value}
            given = _merged(given, value)
    try:
        preset = PRESETS.get(str(given.get("preset")), {})
        return Config.model_validate(reduce(_merged, (preset, implied or {}, given), Config().model_dump()))
    except ValidationError as error:
        origin = config if isinstance(config, str | Path) else "The configuration"
        raise InputError("\n".join(_explain(fault, names, origin) for fault in error.errors())) from None


def _read(path: str | Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. `radshear config` prints a valid file.") from None


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _explain(fault: Any, names: dict[Keys, str], origin: str | Path) -> str:
    keys = tuple(key for key in fault["loc"] if isinstance(key, str))
    dotted = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        known = [".".join(path) for path, _ in settings()] + list(Config.model_fields)
        return f"{origin} has the unknown key {dotted}.{_suggest(dotted, known)} `radshear config` lists them all."
    if fault["type"] == "value_error":
        return f"In [{dotted}], {fault['ctx']['error']}."
    return f"{names.get(keys) or f'{origin}: {dotted}'} is {fault['input']!r}. {fault['msg']}."


def _suggest(name: str, known: list[str]) -> str:
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name.lower(), known, 1))
