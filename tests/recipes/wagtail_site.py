"""The least Wagtail site that can use the recipe. Its index is rebuilt between the visit and the next search."""

import json
import sys

import django
from django.conf import settings
from django.core.management import call_command
from settings import WAGTAILSEARCH_BACKENDS

WAGTAILSEARCH_BACKENDS["default"] |= {"INDEX_PREFIX": sys.argv[1], "AUTO_UPDATE": False}
settings.configure(
    INSTALLED_APPS=["wagtail.search", "wagtail", "taggit", "django.contrib.auth", "django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    WAGTAILSEARCH_BACKENDS=WAGTAILSEARCH_BACKENDS,
    WAGTAIL_ENABLE_UPDATE_CHECK=False,
    STATIC_URL="/static/",
)
django.setup()


def main():
    from search import report_visit, search
    from wagtail.models import Page

    def ids(user):
        return [str(page.pk) for page in search(user, "leave")]

    call_command("migrate", verbosity=0)
    for number in range(8):
        Page.get_first_root_node().add_child(instance=Page(title=f"Leave rules {number}"))
    call_command("update_index", verbosity=0)
    before = ids("ana")
    report_visit("ana", Page.objects.get(pk=before[3]))
    call_command("update_index", verbosity=0)
    print(json.dumps([before, before[3], ids("ana"), ids("bo")]))


main()
