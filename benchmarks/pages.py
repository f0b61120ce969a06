"""Every page of the console under axe-core: on an empty and a full site, light and dark, at desk and phone width.

The users and calls are made up, and their voices are the tests' stand-ins.

    python -m benchmarks.pages [--screenshots DIR] [--site NAME] [--only PATTERN]
"""

import argparse
import re
import socket
import sys
import tempfile
from contextlib import contextmanager
from itertools import chain, product
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from ivr.access.desk.calls import DeskCalls
from ivr.access.desk.states import Connection
from ivr.access.service import Service
from ivr.node.doctor import findings
from ivr.node.node import Node
from ivr.web.server import serving
from tests.access import fakes
from tests.access.callers import enrolled
from tests.staff.servers import make_certificate, running_ldap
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
        found = violations(page)
        found += ["too wide"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
        folded.evaluate("all => all.forEach(each => each.open = false)")
        yield [f"{size}, {scheme}: {problem}" for problem in found]


@contextmanager
def signed_in(page, settings):
    with tempfile.TemporaryDirectory() as data:
        Path(data, "voicelatch.toml").write_text(settings)
        with (
            Service.open(Path(data), create=True, load_engine=fakes.Engine.load) as service,
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(serving(node := Node(service))) as console,
        ):
            sign_in(page, service, console.url)
            yield service, console.url, lambda: portal.call(node.desk.feed.refresh)


def empty_then_full(page):
    with tempfile.TemporaryDirectory() as folder, running_ldap(make_certificate(Path(folder))) as server:
        (ldap := server.branch()).add("new", "Example joiner")
        with signed_in(page, SITE + ldap.settings(sync_minutes="0")) as (service, url, _):
            yield from (f"empty {name}" for name in tour(page, url))
            yield from (f"full {name}" for name in tour(page, url, fill(service)))


def connected(page):
    """What is shown only once a PBX is set up. This one never answers, and the findings are made up."""
    with socket.create_server(("127.0.0.1", 0)) as pbx:
        ami = f'[ami]\naddress = "127.0.0.1:{pbx.getsockname()[1]}"\nsecret = "made up"\n'
        with signed_in(page, SITE + ami) as (service, url, refresh_desk):
            fault = findings.ill("dialplan", "The PBX lacks the context `voicelatch-routes`. Paste the dialplan again.")
            findings.keep(service.database, [findings.well("database", "It answers."), fault])
            number = enrolled(service, "Example user", phone="201", external_id="E-1")
            call = Connection("17.1", "help-desk", "PJSIP/trunk-00000001", "201", "PJSIP/1002-00000002")
            DeskCalls(service).follow([call], ())
            refresh_desk()
            for path in ("/", "/pbx", "/pbx/check", f"/people/{number}", "/desk", "/desk?call=17.1&q=example"):
                page.goto(url + path)
                yield f"connected {path}"


SITES = {"empty-and-full": empty_then_full, "connected": connected}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--screenshots", type=Path, help="a folder for pictures: light at desk width, dark on a phone")
    parser.add_argument("--site", choices=SITES, help="only that one")
    parser.add_argument("--only", default="", help='a pattern for some pages, such as "full /log"')
    options, views = parser.parse_args(), []
    with browser_page() as page:
        for site in [options.site] if options.site else SITES:
            for label in filter(re.compile(options.only).search, SITES[site](page)):
                views += check(page, label, options)
                print(label, *chain(*views[-4:]), sep="\n  ", flush=True)
    print(f"{len(views) // 4} pages, {len(views)} views, {sum(map(len, views))} problems")
    sys.exit(any(views))


if __name__ == "__main__":
    main()
