import pytest

from tests.store.site_model import play


@pytest.mark.parametrize("seed", [0, 1], ids=["sqlite", "postgresql"])
def test_nobody_is_lost_or_let_in_wrongly_and_no_rule_disappears(tmp_path, postgres, seed):
    done = play(tmp_path, postgres, seed, steps=100)
    assert done["owners let in"] and done["killed part-way"]
