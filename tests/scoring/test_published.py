"""A published model, from the hub to a call. Stand-ins serve for the model and for the hub."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soxr
from onnx import TensorProto, helper, numpy_helper

from ivr import shipped
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.scoring.arrays import unit
from ivr.scoring.hmm.world import WORLDS
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.speaker.second_opinion import FEWEST_USERS, PublishedCohort, PublishedVoice, SecondOpinion
from ivr.scoring.verification import threshold
from ivr.scoring.voiceprint import Reference
from tests.access import fakes
from tests.access.callers import saying, verify
from tests.access.sites import empty_site, open_real_site, open_site, time  # noqa: F401
from tests.scoring.espeak import say
from tests.training.test_commands import VOICES, clips, evaluate


def spectrum_model(path, output="embs"):
    """It has a published model's interface: a random projection of each band's spread."""
    nodes = [
        helper.make_node("ReduceL2", ["feats"], ["spread"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["spread", "projection"], [output]),
    ]
    projection = numpy_helper.from_array(np.random.default_rng(0).standard_normal((80, 32), np.float32), "projection")
    feats = helper.make_tensor_value_info("feats", TensorProto.FLOAT, [1, "frames", 80])
    graph = helper.make_graph(nodes, "spread", [feats], [helper.make_empty_tensor_value_info(output)], [projection])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


@pytest.mark.parametrize(("output", "scale", "window"), [("embs", 2**15, "hamming"), ("embedding", 1, "povey")])
def test_each_family_of_published_models_gets_its_makers_features(tmp_path, output, scale, window):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    bank, samples = kaldi_native_fbank.OnlineFbank(options), say("seventeen")
    bank.accept_waveform(16000, soxr.resample(samples, 8000, 16000) * scale)
    expected = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
    model = PublishedModel(spectrum_model(tmp_path / "model.onnx", output))
    assert model.filter_banks(samples) == pytest.approx(expected - expected.mean(axis=0), abs=1e-3)


def test_a_file_that_is_no_speaker_model_is_refused():
    for path, cause in (
        (shipped.MODELS / "embedding.onnx", "filter banks"),
        (WORLDS / "german/world.json", "not an ONNX"),
    ):
        with pytest.raises(InputError, match=cause):
            PublishedModel(path)


def test_evaluate_leaves_out_a_model_that_does_not_help(tmp_path, monkeypatch):
    monkeypatch.setattr(PublishedModel, "embed", lambda _, samples: np.random.default_rng(len(samples)).normal(size=8))
    voices, model = [*VOICES, "en-us+f1", "en-us+m5"], spectrum_model(tmp_path / "model.onnx")
    enrolment, tests = clips(range(1), voices), clips([3], voices[:1])
    printed, *results = evaluate(tmp_path, enrolment, tests, "--published-model", model)
    assert "is not used: it does not tell this site's users apart" in printed
    (tmp_path / "alone").mkdir()
    assert results == list(evaluate(tmp_path / "alone", enrolment, tests)[1:])


def test_an_impostors_likelihood_ratio_keeps_the_level_whatever_the_models_scale():
    rng = np.random.default_rng(0)

    class Given:
        def vector(self, answer):
            return answer.vector

    def takes(count):
        return unit(3 + rng.normal(size=64) + rng.normal(size=(count, 64))).astype(np.float32)

    voices = {key: PublishedVoice(takes(10), [""] * 10) for key in range(12)}
    cohort = PublishedCohort(Given(), voices)
    calls = [[SimpleNamespace(vector=vector, words=()) for vector in takes(2)] for _ in range(200)]
    scores = np.array([SecondOpinion(cohort, voices[key], {key}).llr(call) for key in voices for call in calls])
    assert 0 < np.mean(scores > np.log(5)) < 0.02
    assert np.mean(scores > threshold(0.001, 6)) <= 0.001


@pytest.fixture
def knowing(monkeypatch, tmp_path):
    """Settings that name a model which knows who made each fake recording. The list has what it was given."""
    heard = []

    def embed(_, samples):
        heard.append(said := fakes.facts(samples))
        noise = np.random.default_rng(len(heard)).normal(size=64)
        return unit(np.random.default_rng(said.speaker).normal(size=64) + noise / 2).astype(np.float32)

    monkeypatch.setattr(PublishedModel, "embed", embed)
    return f'[scoring]\npublished_model = "{spectrum_model(tmp_path / "model.onnx")}"\n', heard


def unsteadily_enrolled(service, name):
    """The built-in scores of their takes vary, so that there is something to gain."""
    number, rng = service.people.add(name).number, np.random.default_rng(list(name.encode()))
    script = service.vocabulary("digits").script()
    takes = [Reference(fakes.say(name, each.words, score=rng.uniform(-9, 12)), each.words) for each in script]
    service.enrol(number, "digits", takes)
    return number


@pytest.mark.usefixtures("same_phrases")
def test_a_site_calibrates_the_model_by_itself_and_asks_it_only_in_doubt(open_site, knowing, time):  # noqa: F811
    settings, heard = knowing
    service, other_node = open_site(settings), open_site(settings)
    digits = service.vocabulary("digits")
    ada, *_ = (unsteadily_enrolled(service, f"user {index}") for index in range(FEWEST_USERS - 1))

    def prepare():
        time.advance(minutes=1)
        service.published.prepare([digits])
        other_node.refresh_caches()
        return other_node.published.status(digits)[1]

    def call(voice, score):
        service.people.unlock(ada)
        heard.clear()
        return verify(other_node, voice, ada, challenge=[saying(voice, score=score)] * 6).outcome.result, bool(heard)

    assert f"needs {FEWEST_USERS} enrolled users" in prepare()
    assert call("user 0", 1.0) == ("rejected", False)
    last = unsteadily_enrolled(service, "last")
    assert "is in use" in prepare()
    assert call("user 0", 1.0) == ("accepted", True)
    assert call("user 0", 12.0) == ("accepted", False)
    assert call("stranger", 12.0) == ("rejected", True)

    service.people.erase(last)
    assert "needs" in prepare()
    assert call("user 0", 1.0) == ("rejected", False)


def test_the_model_can_be_turned_off_and_a_missing_file_stops_the_start(open_site):  # noqa: F811
    service = open_site('[scoring]\npublished_model = "none"\n')
    assert service.published.status(service.vocabulary("digits")) == (
        True,
        "Not used, by the settings. The built-in models work alone.",
    )
    with pytest.raises(InputError, match="cannot read the model"):
        open_site('[scoring]\npublished_model = "gone.onnx"\n')


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face's API as a download uses."""

    def do_GET(self):
        self.server.asked.append(self.path)
        model, commit = self.server.model, "a" * 40
        files = [{"type": "file", "path": "model.onnx", "rfilename": "model.onnx", "size": len(model), "oid": commit}]
        listing = files if "/tree/" in self.path else {"id": "model", "sha": commit, "siblings": files}
        body = model if "/resolve/" in self.path else json.dumps(listing).encode()
        self.send_response(403 if self.server.refusing else 200)
        for name, value in {"Content-Length": len(body), "ETag": '"b"', "X-Repo-Commit": commit}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def test_the_default_model_is_fetched_in_the_background_and_a_refusal_is_told(tmp_path):
    program = """if True:
        import sys, threading
        from ivr.access.service import Service
        with Service.open(sys.argv[1], create=True) as service:
            service.keep_house()
            for thread in threading.enumerate():
                if thread.name == "voicelatch-published":
                    thread.join()
            print(service.published.status(service.vocabulary("digits")))
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.model, hub.asked = spectrum_model(tmp_path / "model.onnx").read_bytes(), []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        address = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
        }

        def status(refusing):
            hub.refusing = refusing
            command = [sys.executable, "-c", program, tmp_path / "data"]
            return subprocess.run(command, env=os.environ | address, capture_output=True, text=True, check=True).stdout

        refused, fetched = status(refusing=True), status(refusing=False)
        hub.shutdown()
    assert "False" in refused and "could not be downloaded" in refused and "built-in models work alone" in refused
    assert "True" in fetched and "needs" in fetched
    assert all("Wespeaker/wespeaker-voxceleb-resnet34-LM" in path for path in hub.asked if "/resolve/" in path)
    with Service.open(tmp_path / "data") as offline:
        assert offline.published.status(offline.vocabulary("digits"))[0]
