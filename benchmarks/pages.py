"""Every page of the console under axe-core: on an empty and a full site, light and dark, at desk and phone width.

The users and calls are made up, and their voices are the tests' stand-ins.

    python -m benchmarks.pages [--screenshots DIR] [--no-axe]
"""

import argparse
import re
import sys
import tempfile
from itertools import product
from pathlib import Path

from ivr.access.service import Service
from tests.access import fakes
from tests.staff.servers import make_certificate, running_ldap
from tests.web.consoles import served
from tests.web.tour import SITE, browser_page, fill, sign_in, tour, violations

SIZES = {"desk": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 740}}


def check(page, label, options):
    """The problems in each view of the open page."""
    for (size, viewport), scheme in product(SIZES.items(), ("light", "dark")):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        if options.screenshots and (size == "desk") == (scheme == "light"):
            page.screenshot(
                path=options.screenshots / f"{size}-{re.sub(r'[^a-z0-9]+', '-', label)}.png", full_page=True
            )
        folded = page.evaluate_handle("[...document.querySelectorAll('details:not([open])')]")
        found = [] if options.no_axe else violations(page)
        found += ["too wide"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
        folded.evaluate("all => all.forEach(each => each.open = false)")
        yield [f"{label}, {size}, {scheme}: {problem}" for problem in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--screenshots", type=Path, help="a folder for pictures: light at desk width, dark on a phone")
    parser.add_argument("--no-axe", action="store_true", help="only look for pages that are too wide")
    options, views = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as data, running_ldap(make_certificate(Path(data))) as server:
        (ldap := server.branch()).add("new", "Example joiner")
        Path(data, "voicelatch.toml").write_text(SITE + ldap.settings(sync_minutes="0"))
        with (
            Service.open(Path(data), create=True, load_engine=fakes.Engine.load) as service,
            served(service) as console,
            browser_page() as page,
        ):
            sign_in(page, service, console.url)
            for state in ("empty", "full"):
                for name in tour(page, console.url, fill(service) if state == "full" else ()):
                    for found in check(page, f"{state} {name}", options):
                        views.append(found)
                        print(*found, sep="\n", end="\n" * bool(found), flush=True)
    print(f"{len(views) // 4} pages, {len(views)} views, {sum(map(len, views))} problems")
    sys.exit(any(views))


if __name__ == "__main__":
    main()
