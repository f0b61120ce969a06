from tests.access.sites import empty_site, open_real_site, open_site, service, time  # noqa: F401
