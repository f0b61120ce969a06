"""Reruns the three papers' experiments on our corpora: python -m benchmarks.papers [field-trial|veridat|speakerkey]

Prints Markdown tables of raw-score EERs in percent, and draws the plots of docs/papers.md.
"""

import sys
import time

from threadpoolctl import threadpool_limits

from benchmarks.papers import field_trial, speakerkey, veridat

PAPERS = {"field-trial": field_trial.run, "veridat": veridat.run, "speakerkey": speakerkey.run}

if unknown := set(sys.argv[1:]) - PAPERS.keys():
    sys.exit(f"There is no paper {min(unknown)!r}: choose from {', '.join(PAPERS)}.")
with threadpool_limits(1):
    for name in sys.argv[1:] or PAPERS:
        print(f"\n## {name}", flush=True)
        PAPERS[name]()
print(f"\n{time.process_time():.0f} s of CPU")
