import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from radshear.catalogues import schema
from radshear.catalogues.flags import Flag
from radshear.pipeline.cli import main
from radshear.pipeline.config import resolve

ROOT = Path(__file__).parents[2]
PAGES = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES, re.DOTALL)


def test_the_python_example_runs(tmp_path):
    (tmp_path / "example.py").write_text(*blocks("python"))
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "e_err" in done.stdout, done.stderr


def test_the_example_configuration_is_valid(tmp_path):
    (tmp_path / "site.toml").write_text(*blocks("toml"))
    assert resolve(tmp_path / "site.toml", (), {}).cluster.gpu.prologue == ("module load cuda",)


@pytest.mark.parametrize("line", re.findall(r"^radshear (.*)", "".join(blocks("sh")), re.MULTILINE))
def test_the_example_commands_parse(line):
    name, *arguments = shlex.split(line.partition(" > my")[0], comments=True)
    assert main.commands[name].make_context(name, arguments).params


def test_every_column_and_flag_is_described():
    assert all(f"`{name}`" in PAGES for name in schema.UNITS)
    assert all(f"| {flag.value} | `{flag.name}` |" in PAGES for flag in Flag)
