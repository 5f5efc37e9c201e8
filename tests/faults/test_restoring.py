"""The documented way back from a backup."""

import re
from contextlib import closing

import apsw

from reranker.core.events import decode_event, encode_event
from reranker.service.feedback.exporting import exported_events
from reranker.service.feedback.importing import import_events
from reranker.service.privacy import people
from tests.worker import crowd, reading


def test_a_backup_of_a_running_journal_restores_and_later_choices_still_hold(start, tmp_path):
    live, folder = start(), tmp_path / "restored"
    live.report(*crowd("d2"), *reading("ana", "d4"))
    live.train()
    folder.mkdir()
    with (
        closing(apsw.Connection(str(live.settings.data_dir / "journal.sqlite"))) as journal,
        closing(apsw.Connection(str(folder / "journal.sqlite"))) as backup,
        backup.backup("main", journal, "main") as copying,
    ):
        copying.step()
    live.service.close()
    people.forget(live.stores, "ana")
    people.set_consent(live.stores, "p0", opted_out=True)
    live.train()
    lines = map(encode_event, exported_events(live.stores))
    choices = [decode_event(line) for line in lines if re.match(rb'\{"type":"(consent|erasure)"', line)]

    restored = start(data_dir=folder)
    restored.service.jobs.stop()
    import_events(restored.stores, choices)
    restored.train()
    assert list(exported_events(restored.stores)) == list(exported_events(live.stores))
    assert restored.scores(user="p1") == live.scores(user="p1")
