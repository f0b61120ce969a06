"""CPU for one triplet from samples to verdict, on one thread: python -m benchmarks.answer_cpu

With VOICELATCH_PUBLISHED naming CAM++'s ONNX file, its time on the same triplets is measured in the same run.
"""

import os
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speech_sets import folder
from ivr.scoring.engine import Engine
from ivr.scoring.speaker.published import PublishedModel
from ivr.scoring.verification import Calibrated, Verification
from ivr.training.evaluation import enrol_all
from ivr.training.manifest import read_manifest


def milliseconds(work, items):
    started = time.process_time()
    for item in items:
        work(item)
    return (time.process_time() - started) / len(items) * 1000


def main():
    engine, phone = Engine.load(), folder() / "bench" / "phone"
    engine.warm_up()
    enrolled, tests = enrol_all(engine, read_manifest(phone / "enrol.csv")), read_manifest(phone / "test.csv")[::3]
    site = engine.site([user.voiceprint for user in enrolled.values()])
    speakers = {name: engine.claimant(user.voiceprint, site) for name, user in enrolled.items()}

    def verdict(test, first_of_call):
        user = enrolled[test.speaker]
        claimed = engine.claimant(user.voiceprint, site) if first_of_call else speakers[test.speaker]
        Verification(engine, claimed, Calibrated(), user.history).judge(engine.hear(test.samples, test.words))

    jobs = {
        "A triplet, with the user's models for its words ready": lambda test: verdict(test, False),
        "The first triplet of a call": lambda test: verdict(test, True),
    }
    if name := os.environ.get("VOICELATCH_PUBLISHED"):
        peer = PublishedModel.named(name)
        jobs["The published model, for its vector alone"] = lambda test: peer.embed(test.samples)
    rounds = [[milliseconds(job, tests) for job in jobs.values()] for _ in range(3)]
    for title, spent in zip(jobs, np.median(rounds, axis=0), strict=True):
        print(f"{title}: {spent:.1f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
