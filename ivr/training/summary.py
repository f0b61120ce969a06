"""An evaluation's headline figures, in words."""

from collections import Counter

import numpy as np

from ivr.training.evaluation import Results
from ivr.training.protocol import balanced_mean, speaker_rates
from ivr.training.rates import Curve

LONG_SESSION = 3
"""Answers. A shorter session often ends before the call could have been decided."""


def share(part: float, whole: int) -> str:
    return f"{part / whole:.2%} ({part:.0f} of {whole})" if whole else "no trials"


def summarise(results: Results, promised: float) -> dict[str, str]:
    trials, calls, long_calls = results.trials(), results.call_trials(), results.call_trials(LONG_SESSION)
    genuine = int(trials.genuine.sum())
    lines = {"Trials": f"{genuine} true, {len(trials.scores) - genuine} impostor (same gender)"}
    if trials.has_both:
        curve = trials.curve()
        low, high = trials.interval(Curve.equal_error_rate)
        lines["EER"] = f"{curve.equal_error_rate():.2%} (95% interval by speaker: {low:.2%} to {high:.2%})"
        if rates := speaker_rates(trials):
            lines["Per-speaker mean, gender-balanced"] = f"{balanced_mean(rates, results.genders):.2%}"
        low, high = trials.interval(Curve.least_cost)
        lines["minDCF"] = f"{curve.least_cost():.3f} (95% interval by speaker: {low:.3f} to {high:.3f})"
        lines["FRR at FAR 0.1%"] = f"{curve.rejections_at(0.001):.1%}"
    else:
        lines["EER"] = "not defined without both true and impostor trials"
    own = np.array([test.speaker for test in results.tests], str)[:, None] == np.array(list(results.genders), str)
    if verdicts := Counter(results.verdicts[own].tolist()):
        lines["True speakers' verdicts"] = ", ".join(f"{verdict} {count}" for verdict, count in verdicts.most_common())
    impostors = calls.scores[~calls.genuine]
    lines["Calls falsely accepted"] = f"{share(impostors.sum(), len(impostors))}; promised: {promised:.2%}"
    for name, chosen in (("", calls), (f", {LONG_SESSION} answers or more", long_calls)):
        owners = chosen.scores[chosen.genuine]
        lines[f"Calls falsely rejected{name}"] = share(len(owners) - owners.sum(), len(owners))
    return lines
