from unittest.mock import AsyncMock

from ivr.outcomes import Outcome, Reason, Result
from ivr.pbx.agi import Channel
from ivr.pbx.call import AgiCall
from ivr.settings import Door


async def test_the_doors_tones_are_asked_for_with_their_gap_and_length():
    channel, door = AsyncMock(Channel), Door(dtmf="12#", tone_ms=120, gap_ms=500)
    await AgiCall(channel, None, None, None).hand_back(Outcome(Result.ACCEPTED, Reason.VOICE, dtmf=door))
    assert [call.args for call in channel.execute.await_args_list] == [("SendDTMF", "12#", "500", "120")]
