"""The console in real Chromium, with speech as its microphone."""

import numpy as np
import pytest
from playwright.sync_api import expect

from ivr.sandbox.caller import spoken
from ivr.training.manifest import split_words
from tests.access.sites import sqlite_only
from tests.voices import digit_voices
from tests.web.consoles import ANY_PORT, PASSWORD, served
from tests.web.tour import browser_page, press, sign_in

pytestmark = sqlite_only

NAME = "<script>Ada</script>"
# Calls take real time, and this enrolment takes half as long as one on all ten.
FIVE_DIGITS = 'language = "en"\nworld = "english"\nitems = 3\nwords = ["one", "three", "four", "seven", "nine"]\n'
# Chromium's own fake microphone can only loop one file, and the phrases cannot be foreseen. It is still opened, so that
# the page's permissions are tested. Each prompt that plays to its end is noted with the words on the display.
MICROPHONE = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
const start = AudioBufferSourceNode.prototype.start;
navigator.mediaDevices.getUserMedia = async (wanted) => {
  (await open(wanted)).getTracks().forEach((track) => track.stop());
  const room = new AudioContext(), microphone = room.createMediaStreamDestination();
  window.speak = (samples) => {
    const buffer = room.createBuffer(1, samples.length, 8000);
    buffer.copyToChannel(Float32Array.from(samples), 0);
    const mouth = new AudioBufferSourceNode(room, { buffer });
    mouth.connect(microphone);
    start.call(mouth);
  };
  return microphone.stream;
};
window.heard = [];
AudioBufferSourceNode.prototype.start = function () {
  const words = document.getElementById("phrase").textContent, ms = 1000 * this.buffer.duration;
  setTimeout(() => heard.push({ words }), ms);
  start.call(this);
};
"""


@pytest.fixture
def page():
    with browser_page() as page:
        page.add_init_script(MICROPHONE)
        yield page


def talk(page, button, voice):
    """Repeat each phrase once it has been played, until the call ends."""
    page.evaluate("heard.length = 0")
    page.get_by_role("button", name=button).press("Enter")
    while True:
        while not (prompt := page.evaluate("heard.shift()")):
            if page.get_by_role("button", name="Hang up").is_disabled():
                return page.locator("#phrase").inner_text()
            page.wait_for_timeout(100)
        if "," in prompt["words"]:
            takes = [voice.say(word) for word in split_words(prompt["words"])]
            page.evaluate("sound => speak(sound)", spoken(takes, np.random.default_rng(0), margin=0.2).tolist())
        elif "1 agrees" in page.locator("#caption").inner_text():
            page.keyboard.press("1")
        elif "PIN" in page.locator("#caption").inner_text():
            page.keyboard.type("2580#")


def test_add_enrol_verify_find_and_erase_by_keyboard(open_real_site, same_phrases, tmp_path, page):
    (vocabularies := tmp_path / "data" / "vocabularies").mkdir()
    (vocabularies / "five.toml").write_text(FIVE_DIGITS)
    service = open_real_site(
        ANY_PORT + '[access_points.default]\nvocabulary = "five"\ndoor = {dtmf = "9"}\nfalse_acceptance = "1%"\n'
    )
    service.warm_up()
    [voice] = digit_voices(service.vocabulary("five").words, 1)
    complaints, requests, events = [], [], []
    service.events.subscribe(events.append)
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))

    def follow(name, role="link"):
        with page.expect_navigation():
            page.get_by_role(role, name=name, exact=True).first.press("Enter")

    with served(service) as console:
        page.goto(console.greeting.split()[-1])
        page.get_by_label("Name").fill("admin")
        page.keyboard.press("Tab")
        page.keyboard.type(PASSWORD)
        follow("Create the account", "button")
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
        page.get_by_label("Name of a new trial user").fill(NAME)
        follow("Start", "button")

        assert talk(page, "Enrol", voice) == "Enrolled", service.log.search()
        assert talk(page, "Verify", voice) == "Accepted", service.log.search()
        assert [event.outcome.dtmf for event in events] == [None, None]

        follow("Access log")
        page.get_by_label("User or caller ID").fill("ada")
        follow("Search", "button")
        with page.expect_navigation():
            page.get_by_role("row").filter(has_text="Accepted").get_by_role("link").first.press("Enter")
        expect(page.get_by_role("main")).to_contain_text("Voice matched.")
        follow(NAME)
        follow("Erase…")
        follow("Erase for good", "button")
        expect(page.get_by_role("main")).to_contain_text("Nobody has been added yet.")
    assert service.people.count() == 0
    assert complaints == []
    assert all(url.startswith(console.url) for url in requests)


def test_the_handset_hangs_up_while_the_microphone_opens_and_explains_a_blocked_one(open_site, page):
    service = open_site(ANY_PORT)
    with served(service) as console:
        sign_in(page, service, console.url)
        page.goto(f"{console.url}/try")
        press(page, "Start")
        page.evaluate("() => { navigator.mediaDevices.getUserMedia = () => new Promise(() => {}) }")
        page.get_by_role("button", name="Enrol").click()
        page.get_by_role("button", name="Hang up").click()
        expect(page.locator("#caption")).to_have_text("You hung up.")
        refusal = "Promise.reject(new DOMException('Permission denied', 'NotAllowedError'))"
        page.evaluate(f"() => {{ navigator.mediaDevices.getUserMedia = () => {refusal} }}")
        page.get_by_role("button", name="Enrol").click()
        expect(page.locator("#caption")).to_contain_text("allow the microphone")
    assert service.log.search() == []
