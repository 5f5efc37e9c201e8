from pathlib import Path

import pytest

from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings, as_environment, load_settings


def test_flags_beat_variables_which_beat_the_file(tmp_path):
    file = tmp_path / "reranker.toml"
    file.write_text('index = "file"\nwindow = 30\nlanguage = "french"')
    settings = load_settings(file, {"RERANKER_INDEX": "variable", "RERANKER_WINDOW": "40"}, index="flag", window=None)
    assert (settings.index, settings.window, settings.language) == ("flag", 40, "french")


def test_settings_survive_the_trip_through_variables():
    settings = Settings(
        data_dir=Path("/a b"), api_key=("new", "old"), collections={"logs-*": "logs"}, metadata={"level": ["a", "b"]}
    )
    assert load_settings(environment=as_environment(settings)) == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windw = 3", "Did you mean `window`"),
        ("window = 0", "window"),
        ('language = "klingon"', "must be one of"),
        ('journal = "cluster"', "cluster_url"),
        ('api_key = "k"\nadmin_key = "k"', "must differ"),
        ('api_key = [""]', "empty"),
        ("window = ", "line 1|end of document"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "reranker.toml").write_text(text)
    with pytest.raises(InvalidInput, match=message):
        load_settings(tmp_path / "reranker.toml", {})


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in page] == []


def test_a_path_may_start_from_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load_settings(environment={"RERANKER_DATA_DIR": "~/data"}).data_dir == tmp_path / "data"
