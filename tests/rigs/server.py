"""A small HTTP server for load tests. The file `behaviour` says how it treats a request."""

import http.server
import itertools
import os
import signal
import sys
import time

behaviour = open("behaviour").read().strip()
served = itertools.count(1)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        if next(served) == 10:
            if behaviour == "crash":
                print("out of cheese", file=sys.stderr, flush=True)
                os._exit(3)
            if behaviour == "complain" or behaviour == "complain once" and not os.path.exists("done"):
                open("done", "w").close()
                print("PANIC: recovered", flush=True)
        time.sleep(0.1 if behaviour == "slow" else 0.005)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def write_profile(*_: object) -> None:
    with open("profile.txt", "w") as profile:
        print(sorted(os.sched_getaffinity(0)), file=profile)
    os._exit(0)


signal.signal(signal.SIGTERM, write_profile)
http.server.ThreadingHTTPServer((os.environ["LOAD_HOST"], int(sys.argv[1])), Handler).serve_forever()
