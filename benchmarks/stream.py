"""Serves a real clip as a live stream with damaged packets, and counts the visits in it.

It takes as long as the clip, 140 s. Give the path of a `yawgate` to try another install.
"""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import av
from common import DATA

CLIP = DATA / "intel" / "one-by-one-person-detection.mp4"
DAMAGE_INTERVAL = 50
"""One packet in this many has all but its first bytes overwritten."""


def send_clip(output, source):
    """Copy the clip's packets in real time. Return how many were damaged."""
    stream = output.add_stream_from_template(source.streams.video[0])
    start, damaged_count = time.monotonic(), 0
    for number, packet in enumerate(p for p in source.demux(video=0) if p.size):
        time.sleep(max(0, start + float(packet.dts * packet.time_base) - time.monotonic()))
        if number % DAMAGE_INTERVAL == DAMAGE_INTERVAL - 1:
            packet.update(bytes(packet)[:5].ljust(packet.size, b"\x01"))
            damaged_count += 1
        packet.stream = stream
        output.mux(packet)
    return damaged_count


def list_visits(lines):
    events = [json.loads(line) for line in lines.splitlines()]
    return [
        (e["event"], round(e["time"])) for e in events if e["event"] in ("arrived", "source_lost")
    ]


def main(yawgate):
    print("The file:  ", list_visits(subprocess.check_output([yawgate, "watch", CLIP, "--json"])))
    with socket.create_server(("127.0.0.1", 0)) as server, av.open(CLIP) as source:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/door"
        watch = subprocess.Popen([yawgate, "watch", url, "--json"], stdout=subprocess.PIPE)
        with server.accept()[0] as client, client.makefile("wb", 0) as body:
            body.write(b"HTTP/1.0 200 OK\r\nContent-Type: video/mp2t\r\n\r\n")
            with av.open(body, "w", "mpegts", {"flush_packets": "1"}) as output:
                damaged_count = send_clip(output, source)
                watch.terminate()
                print(
                    "The stream:",
                    list_visits(watch.communicate()[0]),
                    f"{damaged_count} packets damaged",
                )


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(sys.executable).with_name("yawgate"))
