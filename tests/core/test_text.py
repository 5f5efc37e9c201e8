import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.core.text import Analyser


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("What are the Parental leaves?", ["parent", "leav"]),
        ("RÉSUMÉ résumé resume", ["resum"] * 3),
        ("Straße STRASSE", ["strass"] * 2),
        ("Ｗｉ－Ｆｉ", ["wi", "fi"]),
        ("破冰游戏", ["破冰", "冰游", "游戏"]),
        ("VPN设置 水", ["vpn", "设置", "水"]),
        ("ガイド", ["ガイ", "イド"]),
        ("C++ C# c", ["c++", "c#", "c"]),
        ("IT help_desk", ["it", "help", "desk"]),
        ("हिन्दी", ["हिन्दी"]),
        ("The WHO", ["THE", "WHO"]),
        ("مُوَظَّف", ["موظف"]),
        ("Reise\u00adkosten", ["reisekosten"]),
        ("คู่มือพนักงานประจำ", ["คู่มือ", "พนักงาน", "ประจำ"]),
        ("d'allocation jusqu’ici O'Neil", ["alloc", "ici", "o", "neil"]),
        (".NET net .network", ["dotnet", "net", "network"]),
        ("?!", []),
    ],
)
def test_text_becomes_folded_stems(text, terms):
    assert Analyser()(text) == terms


def test_another_language_has_its_own_stems():
    assert Analyser("german")("Anträge") == Analyser("german")("Antrag") == ["antrag"]


@given(st.text(st.characters(max_codepoint=127)))
def test_one_accent_does_not_change_how_the_rest_is_read(text):
    assert Analyser()(f"café {text}") == Analyser()(f"cafe {text}")


@given(st.text(), st.sampled_from(["NFC", "NFD"]))
def test_equivalent_spellings_give_the_same_terms(text, form):
    assert Analyser()(unicodedata.normalize(form, text)) == Analyser()(text)


@given(st.text())
def test_a_text_is_indexed_under_every_term_that_it_would_search_for(text):
    analyser = Analyser()
    assert set(analyser(text)) <= set(analyser.index_terms(text))
