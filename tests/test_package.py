"""The package as users install it, and the direction of its imports."""

import ast
import os
import re
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import stargeo

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "stargeo"
# From the top down. A package imports only itself and later lines, never one on its own line.
ORDER = """
    __init__
    cli
    sweeps
    comparison
    runner
    fetch
    transfer
    reporting
    experiment
    scoring
    inference
    data
    formats
    storage
    config
    methods
    learners
    likelihoods
    partition gp training
    models
    core
"""
LEVEL = {name: level for level, line in enumerate(ORDER.splitlines()) for name in line.split()}
# The strings of this file are data: the import paths that runs of format 1 were saved with.
STRINGS_ARE_DATA = "storage/migration.py"
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}


def python(code, folder, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_holds_every_config_and_template(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    sources = {path.relative_to(ROOT) for path in (ROOT / "configs").rglob("*.yaml")}
    sources |= {path.relative_to(PACKAGE) for path in PACKAGE.rglob("templates/*")}
    assert all((tmp_path / "site" / "stargeo" / path).is_file() for path in sources)
    code = "import stargeo.config as c\n"
    code += "print(c.CONFIG_DIR, c.compose('method=star_m')['method']['beta'])"
    printed = python(code, tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert printed.split() == [str(tmp_path / "site" / "stargeo" / "configs"), "0.5"]


def package_of(file):
    return file.removesuffix(".py").split("/")[0]


def module_of(file):
    return f"stargeo/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def names_in_code(file, source):
    """Yield the line and dotted name of each import, at any depth, and of each `stargeo.name`."""
    home = ".".join(["stargeo", *file.split("/")[:-1]])
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from ((node.lineno, alias.name) for alias in names)
            case ast.ImportFrom(module, names, level):
                origin = resolve_name("." * level + (module or ""), home)
                yield from ((node.lineno, f"{origin}.{alias.name}") for alias in names)
            case ast.Attribute(ast.Name("stargeo"), name):
                yield node.lineno, f"stargeo.{name}"


def paths_in_strings(source):
    """Yield the line and the path of each string that names a package of ours, but docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and node not in docstrings:
            for found in re.finditer(r"\bstargeo\.(\w+)[\w.]*", str(node.value)):
                if found[1] in LEVEL:
                    yield node.lineno, found[0]


def upward_imports(file, source):
    named = list(names_in_code(file, source))
    if file != STRINGS_ARE_DATA:
        named += paths_in_strings(source)
    own, upward = package_of(file), []
    for line, name in named:
        if name.startswith("stargeo."):
            first = name.split(".")[1]
            # A public function, such as stargeo.run, counts as the package that holds it.
            used = stargeo._HOMES.get(first, first).split(".")[0]
            if used in LEVEL and used != own and LEVEL[used] <= LEVEL[own]:
                upward.append(f"{file}:{line} uses {name}")
    return upward


def test_every_package_has_its_place_in_the_order():
    assert {package_of(file) for file in SOURCES} == set(LEVEL)


def test_imports_point_down():
    upward = [fault for file, source in SOURCES.items() for fault in upward_imports(file, source)]
    assert not upward, "\n".join(upward)


@pytest.mark.parametrize(
    "planted",
    [
        "import stargeo.reporting.maps",
        "from stargeo.reporting.maps import draw",
        "from stargeo import reporting",
        "from ..reporting import maps",
        "from stargeo.training import Job",  # on the same line of the order
        "from stargeo import run",
        "import stargeo\nstargeo.predict()",
        "def late():\n    from stargeo.data import dataset",
        "if TYPE_CHECKING:\n    from stargeo.methods.interface import Method",
        "class Method:\n    reports = ('stargeo.reporting.gp_plots.write',)",
        "import_module(f'stargeo.reporting.{name}')",
    ],
)
def test_a_planted_upward_import_is_found(planted):
    assert len(upward_imports("gp/planted.py", planted)) == 1


def test_docstrings_advice_and_downward_imports_pass():
    source = """'See stargeo.reporting.maps.'
from stargeo.core import errors
from . import nngp
raise errors.StargeoError('use stargeo.sweep')
"""
    assert upward_imports("gp/planted.py", source) == []


def test_one_module_imports_hydras_private_ones():
    importers = {
        file
        for file, source in SOURCES.items()
        for _, name in names_in_code(file, source)
        if re.match(r"hydra\b.*\._", name)
    }
    assert importers == {"config/hydra_private.py"}


def test_methods_and_all_below_import_on_a_bare_machine(tmp_path):
    absent = ["hydra", "omegaconf", "rasterio", "geopandas", "shapely", "pyproj", "matplotlib"]
    names = [module_of(file) for file in SOURCES if LEVEL[package_of(file)] >= LEVEL["methods"]]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += f"import {', '.join(names)}; print(1)"
    assert python(code, tmp_path) == "1\n"
