import pytest
from click.testing import CliRunner

from radshear.catalogues.errors import InputError
from radshear.pipeline.cli import main
from radshear.pipeline.config import RUN_SECTIONS, Config, resolve, settings


def test_options_override_the_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "a.toml").write_text('preset = "paper"\n[imaging]\nrobust = 1\ntaper = 2\n[train.shape]\nblocks = 3\n')
    config = resolve(tmp_path / "a.toml", RUN_SECTIONS, {"taper": "1.5", "pixel": None})
    assert (config.imaging.weighting, config.imaging.robust, config.imaging.taper) == ("briggs", 1, 1.5)
    assert not config.sky.subtract
    assert config.train.shape == resolve(Config(preset="paper"), (), {}).train.shape.model_copy(update={"blocks": 3})
    assert resolve(Config(preset="paper"), RUN_SECTIONS, {}).imaging.weighting == "briggs"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("[imaging]\nrobsut = 1", {}, r"a.toml has the unknown key imaging.robsut. Did you mean imaging.robust\?"),
        ("[imaging]\nrobust = 9", {}, "a.toml: imaging.robust is 9. Input should be less than or equal to 5"),
        ("[imaging", {}, "a.toml is not TOML"),
        ("", {"pixel": "nan"}, "--pixel is 'nan'"),
        ("", {"wieghting": "natural"}, "Did you mean weighting"),
        ("[simulate]\nhours = [4, -4]", {}, r"hours = \[4.0, -4.0\] must rise"),
    ],
)
def test_faults_name_the_place_and_the_value(tmp_path, text, options, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve(tmp_path / "a.toml", RUN_SECTIONS, options)


def test_the_printed_configuration_explains_every_setting_and_reads_back(tmp_path):
    text = CliRunner().invoke(main, ["config", "--preset", "paper"]).stdout
    (tmp_path / "a.toml").write_text(text)
    assert resolve(tmp_path / "a.toml", (), {}) == resolve(None, RUN_SECTIONS, {"preset": "paper"})
    assert all(field.description and field.description in text for _, field in settings())
