"""The package as users install it, and the direction of its imports."""

import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "stargeo"
# A layer may import itself, the layers below it, and the small modules in COMMON.
LAYERS = [{"methods"}, {"partition", "gp", "estimators", "training"}, {"models"}]
COMMON = (
    "stargeo.core.errors",
    "stargeo.core.space",
    "stargeo.core.warp",
    "stargeo.core.compiled",
    "stargeo.core.samples",
    "stargeo.core.blocks",
    "stargeo.core.graphs",
    "stargeo.core.ties",
)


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


def test_methods_import_on_a_bare_machine(tmp_path):
    absent = ["hydra", "omegaconf", "rasterio", "geopandas", "shapely", "pyproj", "matplotlib"]
    names = [f"stargeo.methods.{path.stem}" for path in (PACKAGE / "methods").glob("[a-z]*.py")]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += f"import {', '.join(names)}; print(1)"
    assert python(code, tmp_path) == "1\n"


def test_imports_point_down():
    upward = []
    for level, layer in enumerate(LAYERS):
        below = set().union(*LAYERS[level + 1 :])
        for name in layer:
            allowed = (*COMMON, *(f"stargeo.{package}" for package in below | {name}))
            for path in (PACKAGE / name).rglob("*.py"):
                imports = [
                    n
                    for n in ast.walk(ast.parse(path.read_text()))
                    if isinstance(n, ast.ImportFrom)
                ]
                ours = [node.module for node in imports if node.module.startswith("stargeo")]
                upward += [(path.name, module) for module in ours if not module.startswith(allowed)]
    assert upward == []
