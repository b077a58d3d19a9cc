"""Clients against servers, workers and a database that keep failing. Exits with 1 on any violation."""

import argparse
import pickle
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).parents[1]))

from chaos.checker import violations
from chaos.rounds import CLIENTS, play


def tally(counts):
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items())) or "none"


def summary(history, stored, found):
    writes = history.writes
    answered = [write for write in writes if write.answer]
    acknowledged = sum(write.ok for write in writes)
    refused = len(answered) - acknowledged
    replayed = sum(write.answer.get("replayed", False) for write in answered)
    facts = {
        "Operations": f"{len(writes):,}: {acknowledged:,} acknowledged, {refused:,} refused, "
        f"{len(writes) - len(answered):,} sent once and never answered",
        "Repeated after a lost answer or an error": f"{sum(write.tries > 1 for write in writes):,}, of which "
        f"{replayed:,} were answered from their idempotency key",
        "Faults": f"{history.faults.total()}: {tally(history.faults)}",
        "Rows": f"{len(stored.rows):,}: {tally(Counter(row['status'] for row in stored.rows))}",
        "Workflows": f"{len(stored.runs):,}: {tally(Counter(run['status'] for run in stored.runs))}",
        "Events": f"{len(stored.events):,}, followed by {len(history.streams)} subscribers over "
        f"{sum(stream.connections for stream in history.streams)} connections",
    }
    return "\n".join(
        [
            *("| | |", "|---|---|", *(f"| {name} | {fact} |" for name, fact in facts.items())),
            *("", "| Property | Violations |", "|---|---|"),
            *(f"| {name} | {len(each)} |" for name, each in found.items()),
        ]
    )


def main():
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=100)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # Ends the fleet too.
    folder, began = Path(tempfile.mkdtemp(prefix="waitrow-chaos-")), time.monotonic()
    print(f"Logs are in {folder}, and stay there if the round fails.", file=sys.stderr)
    history, stored = uvloop.run(play(folder, **vars(options), say=lambda line: print(line, file=sys.stderr)))
    (folder / "history.pickle").write_bytes(pickle.dumps((history, stored)))
    found = violations(history, stored)
    seconds = time.monotonic() - began
    print(
        f"\nSeed {options.seed}: {CLIENTS} clients, 3 servers, 2 workers, fsync on, {seconds:.0f} seconds.\n"
    )
    print(summary(history, stored, found))
    if any(found.values()):
        sys.exit("\n".join(f"\n{line}" for each in found.values() for line in each[:5]))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
