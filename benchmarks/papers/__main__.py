"""Reruns the three papers' experiments on our corpora: python -m benchmarks.papers [PART...]

Prints the tables of docs/research/papers.md and docs/research/systems.md, and draws the plots.
"""

import sys
import time

from threadpoolctl import threadpool_limits

from benchmarks.papers import calls, field_trial, speakerkey, veridat

PAPERS = {"field-trial": field_trial.run, "veridat": veridat.run, "speakerkey": speakerkey.run, "calls": calls.run}

if unknown := set(sys.argv[1:]) - PAPERS.keys():
    sys.exit(f"There is no part {min(unknown)!r}: choose from {', '.join(PAPERS)}.")
with threadpool_limits(1):
    for name in sys.argv[1:] or PAPERS:
        print(f"\n## {name}", flush=True)
        PAPERS[name]()
print(f"\n{time.process_time():.0f} s of CPU")
