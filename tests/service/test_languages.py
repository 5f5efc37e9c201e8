"""What people search for is learned in every script, however the next person types it."""

from tests.worker import crowd

# As one group typed it, and as someone else does later.
SPELLINGS = [
    ("WHO", "who"),
    ("مُوَظَّف", "موظف"),
    ("Reise\u00adkosten", "Reisekosten"),
    ("คู่มือพนักงาน", "พนักงาน"),
    ("d'allocation", "allocation"),
    ("C++", "c++"),
    ("C#", "c#"),
    (".NET", ".net"),
]


def test_each_query_learns_its_own_document(start):
    worker = start()
    for number, (typed, _) in enumerate(SPELLINGS, 2):
        worker.report(*crowd(f"d{number}", query=typed))
    worker.train()
    assert [worker.order(later, log=False)[0] for _, later in SPELLINGS] == [f"d{number}" for number in range(2, 10)]
