"""How well an enrolment alone predicts whose own answers will fail: Spearman's rank correlation, over speakers.

python -m benchmarks.goats
"""

import numpy as np
from scipy.stats import spearmanr

from benchmarks.speech_sets import speakers
from ivr.scoring.bundle import bundle
from ivr.scoring.checks.goats import goat_risk
from ivr.scoring.engine import Engine
from ivr.scoring.hmm.world import WORLDS
from ivr.training.evaluation import enrol_all

SETS = [
    ("phone", "english", ("test", "test-mixed")),
    ("words", "universal", ("test", "test-mixed")),
    ("door", "english", ("test",)),
]


def correlation(predicted, real):
    """With its 95% interval, by Fisher's transformation."""
    if not np.ptp(predicted):
        return "no word models"
    rho = spearmanr(predicted, real).statistic
    low, high = np.tanh(np.arctanh(rho) + np.array([-1.96, 1.96]) * np.sqrt(1.06 / (len(real) - 3)))
    return f"{rho:.2f} ({low:.2f} to {high:.2f})"


def world_fit(answer):
    """The world's log-likelihood a frame."""
    alignment = answer.utterance.alignment
    return alignment.log_likelihood / len(alignment.states) if alignment else 0


def main():
    print("| Set | Speakers | `goat_risk` | Spread of the world's log-likelihood | Flagged | Errors: flagged, others |")
    print("|---|---|---|---|---|---|")
    everybody = []
    for name, world, parts in SETS:
        engine = Engine.load(WORLDS / world)
        enrolled = enrol_all(engine, [clip for own in speakers(name, "enrol").values() for clip in own])
        site, rows = engine.site([user.voiceprint for user in enrolled.values()]), []
        for speaker, user in enrolled.items():
            takes = [engine.hear(each.samples, each.words) for each in user.references]
            claim = engine.claimant(user.voiceprint, site).model
            tests = [engine.hear(clip.samples, clip.words) for part in parts for clip in speakers(name, part)[speaker]]
            errors = np.mean([claim.llr(claim.compare(test.features)) < -bundle().decision.mismatch for test in tests])
            rows.append((goat_risk(takes), np.std([world_fit(take) for take in takes]), errors))
        risks, spreads, errors = np.array(rows).T
        flagged = risks >= bundle().goats.likely_above
        rates = ", ".join(
            f"{100 * errors[group].mean():.0f}%" if group.any() else "none" for group in (flagged, ~flagged)
        )
        cells = (len(rows), correlation(risks, errors), correlation(spreads, errors), flagged.sum(), rates)
        print(f"| `{name}` |", *(f"{cell} |" for cell in cells))
        everybody += risks.tolist()
    print(f"\nOne speaker in ten has a risk above {np.quantile(everybody, 0.9):.2f}.")


if __name__ == "__main__":
    main()
