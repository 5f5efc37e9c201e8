"""A simulated company, whose departments type the same queries and want different documents."""

from random import Random

from tests.worker import reading

DEPARTMENTS = {"sales": "quota customer pipeline", "legal": "clause liability court", "lab": "sample reagent assay"}
QUERIES = "policy", "template", "report", "training"


class Company:
    def __init__(self, seed):
        self.chance, self.documents, self.hits = Random(seed), [], {}
        for query in QUERIES:
            documents = [
                {
                    "id": f"{name}-{query}-{n}",
                    "title": f"{query} {n}x",
                    "body": words,
                    "type": "form" if n % 2 else "memo",
                }
                for name, words in DEPARTMENTS.items()
                for n in range(8)
            ]
            self.documents += documents
            self.hits[query] = self.chance.sample([document["id"] for document in documents], len(documents))

    def events(self, with_groups=True, people=15, visits=16):
        """Four visits in five are to a document of the person's own department."""
        events = []
        for day in range(visits):
            for name in DEPARTMENTS:
                for person in range(people):
                    query = self.chance.choice(QUERIES)
                    wanted = name if self.chance.random() < 0.8 else ""
                    doc = self.chance.choice([id for id in self.hits[query] if id.startswith(wanted)])
                    events += self.read(f"{name}{person}", doc, day, [name] if with_groups else [])
        return events

    def read(self, user, doc, day, groups=()):
        query = doc.split("-")[1]
        search, visit = reading(user, doc, day * 24 * 60, query, hits=self.hits[query])
        return [search | {"groups": list(groups)}, visit]

    def share(self, order, department):
        """Of the first five hits for each query, how many are the department's."""
        firsts = [id for query in QUERIES for id in order(query, self.hits[query])[:5]]
        return sum(id.startswith(department) for id in firsts) / len(firsts)
