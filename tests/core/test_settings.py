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


def test_a_misspelt_variable_is_named_and_an_unrelated_one_is_not(caplog):
    unrelated = [
        "RERANKER_PORT",
        "RERANKER_SERVICE_HOST",
        "RERANKER_PUBLISH",
        "RERANKER_TRAIN_EVERY",
        "RERANKER_TEST_CLUSTER_URL",
        "TITLE_FEILD",
    ]
    load_settings(environment=dict.fromkeys([*unrelated, "RERANKER_TITLE_FEILD", "reranker_index"], "x"))
    assert caplog.messages == [
        "RERANKER_TITLE_FEILD is not a setting, so it is ignored. Did you mean RERANKER_TITLE_FIELD?",
        "reranker_index is not a setting, so it is ignored. Did you mean RERANKER_INDEX?",
    ]


@pytest.mark.parametrize(
    ("given", "everywhere", "in_wiki", "elsewhere"),
    [
        ("name", ("name",), ("name",), ("name",)),
        ("page.name, summary", ("page.name", "summary"), ("page.name", "summary"), ("page.name", "summary")),
        ('{"wiki": "page.name"}', ("page.name", "title"), ("page.name",), ("title",)),
        ('{"wiki": ["a", "b"], "*": "c"}', ("a", "b", "c"), ("a", "b"), ("c",)),
    ],
)
def test_a_field_setting_is_a_name_a_list_or_a_table(given, everywhere, in_wiki, elsewhere):
    settings = load_settings(environment={"RERANKER_TITLE_FIELD": given})
    assert settings.fields("title") == everywhere
    assert settings.fields("title", "wiki".__eq__) == in_wiki
    assert settings.fields("title", "tickets".__eq__) == elsewhere
    assert settings.fields("id") == ()
    assert load_settings(environment=as_environment(settings)) == settings
