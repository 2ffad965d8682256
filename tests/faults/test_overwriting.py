"""Nothing is replaced unasked, and an input never is."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults.contents import contents

import stargeo
from stargeo.config import Composer
from stargeo.config.composing import hydra_resolver
from stargeo.core.files import write_json
from stargeo.storage.run_folder import new_folder, run_folder
from stargeo.sweeps.grid import results_folder


def test_a_finished_run_is_kept(scene_run):
    words, run, _ = scene_run
    before = contents(run)
    with pytest.raises(stargeo.StargeoError, match="add overwrite=true"):
        stargeo.run(*words, folder=run)
    with pytest.raises(stargeo.StargeoError, match="holds a single run"):
        stargeo.compare(run, output=str(run), overwrite=True)
    with pytest.raises(stargeo.StargeoError, match="holds a single run"):
        stargeo.sweep(*words, "seed=1,2", "overwrite=true", folder=run)
    assert contents(run) == before


@pytest.mark.parametrize(
    ("name", "is_input", "overwrite"),
    [
        ("predictions.csv", False, False),
        ("run.json", False, False),
        ("predictions.csv", True, True),
        ("model/my_network.py", False, True),
        ("model/model.json", True, True),  # a run that is adapted into its own folder
    ],
)
def test_a_run_keeps_the_users_files(tmp_path, name, is_input, overwrite):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with (
        pytest.raises(stargeo.StargeoError, match="would replace"),
        run_folder(tmp_path, overwrite) as scratch,
    ):
        (scratch / "model").mkdir()
        (scratch / "predictions.csv").touch()
        (scratch / "metrics.json").touch()
        write_json({"inputs": [str(tmp_path / name)] * is_input}, scratch / "run.json")
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("name", ["map.tif", "map_confidence.tif"])
def test_a_map_never_replaces_its_input(scene_run, tmp_path, name):
    _, run, image = scene_run
    (link := tmp_path / "link.tif").symlink_to(shutil.copy(image, tmp_path / name))
    with pytest.raises(stargeo.StargeoError, match="is an input"):
        stargeo.predict(run, link, tmp_path / "map.tif", overwrite=True)
    assert (tmp_path / name).read_bytes() == image.read_bytes()


def test_a_map_takes_the_old_maps_layers_with_it(scene_run, tmp_path):
    words, run, image = scene_run
    plain = stargeo.run(
        *words[:3], "method=ridge", "dataset.task=regression", folder=tmp_path / "r"
    )
    output = stargeo.predict(run, image, tmp_path / "maps" / "map.tif")
    assert {"map.tif.aux.xml", "map_partition.tif"} <= set(contents(output.parent))
    stargeo.predict(plain.model, image, output, overwrite=True)
    assert list(contents(output.parent)) == ["map.tif"]


def test_runs_of_the_same_second_get_their_own_folders():
    def command_folder():
        with hydra_resolver(composed := Composer().compose([])):
            return results_folder(composed, "run")

    folders = [new_folder(), command_folder(), new_folder(), command_folder()]
    assert len(set(folders)) == 4


def test_two_runs_never_share_a_folder(scene_run, tmp_path):
    with ThreadPoolExecutor(1) as pool, pytest.raises(LookupError), run_folder(tmp_path, False):
        second = pool.submit(stargeo.run, *scene_run[0], folder=tmp_path).exception()
        raise LookupError
    assert "another run is writing" in str(second)
