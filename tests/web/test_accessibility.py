"""`python -m benchmarks.pages` runs axe-core on every page, at both widths and in both colour schemes."""

import re

from tests.access.sites import sqlite_only
from tests.web.consoles import served
from tests.web.tour import SITE, browser_page, fill, sign_in, tour, violations

UNDER_AXE = r"/|/people|/people/\d+, a new code|/people/import, a preview|/log|/log/6|/try"


@sqlite_only
def test_every_page_fits_a_phone_and_says_users_and_the_main_ones_pass_axe(open_site):
    service, problems = open_site(SITE), {}
    with served(service) as console, browser_page() as page:
        sign_in(page, service, console.url)
        page.set_viewport_size({"width": 360, "height": 740})
        for turn, name in enumerate(tour(page, console.url, fill(service))):
            page.emulate_media(color_scheme=("light", "dark")[turn % 2])
            found = violations(page) if re.fullmatch(UNDER_AXE, name) else []
            found += re.findall(r"(?i).*\bpeople\b.*", page.inner_text("body"))
            found += ["too wide"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
            problems[name] = found
    assert {"/people/groups", "/alerts", "/try", "/account", "/people/import, a preview"} <= set(problems)
    assert {name: found for name, found in problems.items() if found} == {}
