"""Publishes cache events with libzmq, on the sockets that vLLM and SGLang use.

Arguments: the endpoint, and optionally the replay endpoint. Each line of input is a JSON object:
a "batch" to pack or "raw" hex, a "topic", and "lose" to keep it for replay without sending it.
"""

import json
import os
import sys
import threading

import msgpack
import zmq

context = zmq.Context()
context.setsockopt(zmq.IPV6, "[" in sys.argv[1])
history = []


def serve_replays(router):
    while True:
        client, _, start = router.recv_multipart()
        for topic, sequence, payload in history[int.from_bytes(start, "big") :]:
            # Newer vLLM repeats the topic.
            router.send_multipart([client, b"", *([topic] if topic else []), sequence, payload])
        router.send_multipart([client, b"", b"\xff" * 8, b""])


if len(sys.argv) > 2:
    replays = context.socket(zmq.ROUTER)
    replays.bind(sys.argv[2])
    threading.Thread(target=serve_replays, args=[replays], daemon=True).start()

events = context.socket(zmq.PUB)
if source := os.environ.get("DIAL_FROM"):
    events.connect(sys.argv[1].replace("//", f"//{source}:0;"))
else:
    events.bind(sys.argv[1])

for line in sys.stdin:
    order = json.loads(line)
    payload = bytes.fromhex(order["raw"]) if "raw" in order else msgpack.packb(order["batch"])
    frames = [order.get("topic", "").encode(), len(history).to_bytes(8, "big"), payload]
    history.append(frames)
    if not order.get("lose"):
        events.send_multipart(frames)
    print(flush=True)
