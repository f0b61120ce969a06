import pytest

pytest.register_assert_rewrite("tests.calls.stage")


@pytest.fixture(scope="session")
def played(request):
    """The failure, or None, of every scenario that this run has selected."""
    from ivr.node.process import run_loop
    from tests.calls.stage import play_all

    return run_loop(play_all([item for item in request.session.items if "played" in item.fixturenames]))
