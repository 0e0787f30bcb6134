"""Files and options become cells, or one message, before any work."""

import re
import sys
import tomllib
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.data.aita import RECIPE
from qdgan.data.toml import presets
from qdgan.experiments.cluster import shares
from qdgan.experiments.grid import Grid
from qdgan.experiments.spec import read_spec
from qdgan.experiments.store import Store
from qdgan.experiments.surveys import surveys
from qdgan.objectives.pi import PiSettings


def cells(file, out, **overrides):
    return Grid(read_spec(file), overrides).cells("data", {}, Store(out))


def test_lists_make_a_grid_in_which_each_finds_its_own_start_and_baseline(write, tmp_path):
    file = write(
        """
        Seeds = [0, 1]
        [Train]
        Hidden = [8, 16]
        rollouts = 3
        [systems.mle]
        [systems.pi]
        pi = [0.1, 0.5]
        [systems.gan]
        method = "seqgan"
        init = "MLE"
        seeds = 1
        Batch_Size = 4
        widths = [2, 3]
        filters = [[4, 4], [8, 8]]
        """,
        "",
    )
    file.write_text(file.read_text(), encoding="utf-16")
    found = {(cell.system, cell.seed): cell for cell in cells(file, tmp_path)}
    assert len(found) == len({cell.run for cell in found.values()}) == 4 + 8 + 4
    gan = found["gan:hidden=16:filters=4+4", 1]
    assert (gan.init, gan.baseline) == (found["mle:hidden=16", 1].run, "mle:hidden=16")
    assert (gan.options["widths"], gan.options["rollouts"], gan.options["batch_size"]) == ([2, 3], 3, 4)
    assert "rollouts" not in found["pi=0.1:hidden=8", 0].options


def test_set_reaches_the_methods_that_take_it_or_one_system(write, tmp_path):
    file = write('[systems.mle]\n[systems.orange]\nconfig = "orange"\ninit = "mle"\nseeds = [3, 4]')
    overrides = {"sentiment-model": tmp_path, "epochs": 5, "orange.epochs": 7}
    mle, *orange = cells(file, tmp_path, **overrides)
    assert [cell.init for cell in orange] == [mle.run] * 2  # the one run is shared
    assert (mle.options["epochs"], orange[0].options["epochs"]) == (5, 7)
    assert (orange[0].options["sentiment_model"], orange[0].options["method"]) == (str(tmp_path), "gumbel")


def test_a_runs_name_follows_its_settings_alone(write, tmp_path):
    def name(lines, **overrides):
        return cells(write(lines), tmp_path, **overrides)[0].run

    first = name("[systems.pi]\npi = 0")
    assert name('[systems.other]\nmethod = "pi"\npi = 0.0', device="cpu") == first
    assert name("[systems.pi]\npi = 0", epochs=2) != first


def test_a_changed_default_makes_a_new_run_and_a_new_setting_does_not(write, tmp_path):
    file, store = write("[systems.pi]"), Store(tmp_path)
    (cell,) = cells(file, tmp_path)
    fewer = {key: value for key, value in cell.settings.items() if key != "estimator"}
    store.write_settings(cell.model_copy(update={"settings": fewer}))
    assert cells(file, tmp_path)[0].run == cell.run
    other = PiSettings.model_fields["pi"].default / 2
    store.write_settings(cell.model_copy(update={"settings": cell.settings | {"pi": other}}))
    assert cells(file, tmp_path)[0].run != cell.run


MANY = list(range(1, 101))


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("[sytems.mle]", {}, "line 2: sytems is not a setting. Did you mean 'systems'"),
        ("[systems.mle]\nhiden = 3", {}, "[systems.mle]: hiden is not a setting. Did you mean 'hidden'"),
        ("[systems.mle]\npi = 0.5", {}, "pi is a setting of the method pi, not mle"),
        ("[systems.mle]\n[systems.pi]\npi = [0.5, 1]", {}, "[systems.pi]: pi cannot be 1"),
        ("[systems.pi]\npi = []", {}, "pi needs at least one value"),
        ("[systems.pi]\nseed = 1", {}, "Write seeds ="),
        ("seeds = [0, -1]\n[systems.pi]", {}, "seed cannot be -1"),
        ("[systems.seqgn]", {}, "its method is missing. Did you mean 'seqgan'"),
        ('[systems."../x"]', {}, "cannot name a system"),
        ('[systems.pi]\ninit = "mel"\n[systems.mle]', {}, "no system 'mel'. Did you mean 'mle'"),
        ('[systems.pi]\ninit = "mle"\n[systems.mle]\ninit = "pi"', {}, "circle: pi > mle > pi"),
        ('[systems.pi]\npi = [0, 0.5]\n[systems.mle]\ninit = "pi"', {}, "such as pi=0"),
        ('[systems.pi]\nseeds = [1, 2]\n[systems.mle]\ninit = "pi"', {}, "pi has no seed 0"),
        ('baseline = "gan"\n[systems.pi]', {}, "baseline: There is no system 'gan'"),
        (f"[systems.mle]\nhidden = {MANY}\nepochs = {MANY}\nbatch-size = {MANY}", {}, "1,000,000 cells"),
        ('[systems.mle]\n[costly]\nmetrics = ["fdb"]', {}, "[costly]: There is no metric 'fdb'"),
        ('[systems.mle]\n[costly]\nmetrics = ["length"]', {}, "length is in [sweep] too"),
        ('[systems.mle]\n[costly]\nmetrics = ["nll-oracle"]', {}, "nll-oracle needs runs trained on"),
        ("[systems.mle]\n[costly]\ntemperatures = [0]", {}, "temperature cannot be 0"),
        ("[systems.mle]\n[replies]", {}, "the data has no prompts"),
        ("[systems.mle]", {"only": ["pi"]}, "no system 'pi'"),
        ("[systems.mle]", {"overrides": {"rollouts": 2}}, "no system's method takes rollouts"),
        ("[systems.mle]", {"overrides": {"gan.epochs": 2}}, "--set: there is no system 'gan'"),
        ("[systems.mle]", {"jobs": 0}, "jobs cannot be 0"),
        ("[systems.mle]", {"data": "nowhere"}, "texts.txt does not exist"),
        ("[systems.mle]", {"ray": "127.0.0.1:1"}, 'pip install "qdgan[ray]"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_before_any_work(write, tmp_path, monkeypatch, lines, options, message):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(qdgan.InputError, match=re.escape(message)):
        qdgan.experiment(write(lines), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("preset", sorted(presets("qdgan.experiments")))
def test_each_preset_has_its_papers_systems(preset, tmp_path):
    source, replies = read_spec(preset), preset.startswith("adraggan")
    recipe = {key.replace("-", "_"): value for key, value in tomllib.loads(RECIPE).items() if replies}
    found = Grid(source, {}).cells("data", recipe, Store(tmp_path))
    data = SimpleNamespace(replies=replies, synthetic=preset.startswith("oracle"))
    metrics = {metric for survey in surveys(source, data, "test", {}) for metric in survey.metrics}
    if replies:
        gans = [cell for cell in found if cell.settings["method"] == "gumbel"]
        assert (len({cell.run for cell in gans}), len({cell.init for cell in gans})) == (8, 1)
        assert {"corpus-bleu", "rouge-1", "wmd"} <= metrics
    else:
        assert {"mle", "seqgan", "leakgan"} <= {cell.settings["method"] for cell in found}
        assert {0, 0.1, 0.5} <= {cell.settings.get("pi") for cell in found}
        assert ({"nll-oracle", "nll-test"} if data.synthetic else {"bleu-5", "self-bleu-5", "fbd"}) <= metrics
    assert preset.removesuffix("-small") in CliRunner().invoke(main, ["experiment", "--help"]).output


def test_a_dry_run_writes_nothing_and_charges_more_for_more_work(write, tmp_path, monkeypatch):
    monkeypatch.setattr("qdgan.experiments.cost._speed", lambda: 1e9)
    file = write('[systems.mle]\nepochs = [2, 8]\n[systems.leakgan]\ninit = "mle:epochs=2"')
    result = CliRunner().invoke(main, ["experiment", str(file), "--out", str(tmp_path / "out"), "--dry-run"])
    short, long = map(int, re.findall(r"mle:epochs=\d \| 0 +\| (\d+) s", result.stdout))
    assert long == pytest.approx(4 * short, rel=0.2)
    assert "3 cells" in result.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("jobs", "gpus", "expected"),
    [(None, True, (2, 4, 1)), (6, True, (6, 1, 0.333)), (None, False, (24, 1, 0)), (3, False, (3, 8, 0))],
)
def test_a_cluster_is_shared_out(jobs, gpus, expected):
    assert shares([{"CPU": 8, "GPU": 2}, {"CPU": 16}], jobs, gpus) == expected
