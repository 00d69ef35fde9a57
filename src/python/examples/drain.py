#!/usr/bin/python3
"""Takes every buffer of a live pipeline for some time, as an array, and reports the counters.

It has the command line of `rocerx recv`: drain.py [EAL options --] --config FILE --duration SECONDS [--report FILE]
"""
import argparse
import json
import logging
import sys
import threading
from pathlib import Path

import rocerx


def main() -> None:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else -1
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", required=True)
    parser.add_argument("--duration", type=float, required=True, help="seconds")
    parser.add_argument("--report", type=Path, help="the counters as JSON")
    arguments = parser.parse_args(words[split + 1:])
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    buffers = size = holes = 0
    with rocerx.Receiver(rocerx.load_config(arguments.config), eal=words[:max(split, 0)]) as receiver:
        timer = threading.Timer(arguments.duration, receiver.stop)
        timer.daemon = True
        timer.start()
        for buffer in receiver:
            buffers += 1
            size += buffer.array.nbytes
            holes += len(buffer.missing)
    statistics = receiver.statistics()
    if arguments.report:
        arguments.report.write_text(json.dumps(statistics, indent=2) + "\n")
    print(f"{statistics['accepted'] / arguments.duration / 1e6:.2f} Mpps accepted; "
          f"{buffers} buffers of {size} bytes in all, with {holes} holes")


if __name__ == "__main__":
    try:
        main()
    except rocerx.Error as error:
        raise SystemExit(error)
