"""`python -m benchmarks.pages` does the same in every combination of width, colour scheme, and empty or full site."""

import re

from tests.access.sites import sqlite_only
from tests.web.consoles import served
from tests.web.tour import SITE, browser_page, fill, sign_in, tour, violations


@sqlite_only
def test_every_page_passes_axe_fits_a_phone_and_calls_users_users(open_site):
    service, problems = open_site(SITE), {}
    with served(service) as console, browser_page() as page:
        sign_in(page, service, console.url)
        page.set_viewport_size({"width": 360, "height": 740})
        for turn, name in enumerate(tour(page, console.url, fill(service))):
            page.emulate_media(color_scheme=("light", "dark")[turn % 2])
            found = violations(page) + re.findall(r"(?i).*\bpeople\b.*", page.inner_text("body"))
            found += ["too wide"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
            problems[name] = found
    assert {"/people/groups", "/alerts", "/try", "/account", "/people/import, a preview"} <= set(problems)
    assert {name: found for name, found in problems.items() if found} == {}
