#!/usr/bin/python3
"""Plots an acquisition and its losses: the first buffer of a pipeline of slots, from a port or a capture."""
import argparse

import numpy as np
from matplotlib.figure import Figure  # type: ignore

import rocerx

MOST_ROWS = 1000


def plot(buffer: rocerx.Buffer, picture: str) -> None:
    messages, size = buffer.array.shape
    step = -(-messages // MOST_ROWS)
    starts = np.arange(0, messages, step)
    lost = np.add.reduceat(~buffer.present, starts, dtype=np.int64)

    figure = Figure(figsize=(10, 6), layout="constrained")
    data, losses = figure.subplots(1, 2, sharey=True, gridspec_kw={"width_ratios": [4, 1]})
    data.imshow(buffer.array[::step], aspect="auto", interpolation="nearest", extent=(0, size, messages, 0))
    data.set(xlabel="byte", ylabel="message")
    losses.hlines(starts[lost > 0] + step / 2, 0, lost[lost > 0], color="red")
    losses.set(xlabel=f"lost of every {step}", xlim=(0, None))
    title = f"{buffer.stream}, buffer {buffer.info.sequence}: {lost.sum()} of {messages} messages lost"
    figure.suptitle(title.replace("$", r"\$"))
    figure.savefig(picture)
    print(title)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="the pipeline")
    parser.add_argument("picture", help="the file to write, such as acquisition.png")
    parser.add_argument("--pcap", help="read this capture instead of a port")
    parser.add_argument("--eal", default="", help="DPDK's options, as in --eal='-l 0-1'")
    arguments = parser.parse_args()

    with rocerx.Receiver(rocerx.load_config(arguments.config), pcap=arguments.pcap, eal=arguments.eal) as receiver:
        buffer = receiver.next()
    if buffer is None or buffer.info.layout != "slots":
        raise SystemExit("no buffer of slots arrived")
    plot(buffer, arguments.picture)


if __name__ == "__main__":
    try:
        main()
    except rocerx.Error as error:
        raise SystemExit(error)
