"""A pretend internet, for a network and mount namespace that has nothing else in it.

Usage: internet.py FOLDER COMMAND...

Every address answers on port 80 with FOLDER's files, and the resolver is on loopback, as with
systemd-resolved. It then becomes COMMAND, and the servers last as long as that does.
"""

import functools
import http.server
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading

PUBLIC = "203.0.113.10"
HOST = "198.51.100.7"

folder, *command = sys.argv[1:]
assert "lo" in dict(socket.if_nameindex()).values()
assert not subprocess.check_output(["ip", "route"]), "this must run in a new network namespace"

with open(f"{folder}/resolv.conf", "w") as file:
    file.write("nameserver 127.0.0.53\n")
for step in [
    "ip link set lo up",
    f"ip address add {HOST}/32 dev lo",
    "ip route add local 0.0.0.0/0 dev lo",
    f"mount --bind {folder}/resolv.conf /etc/resolv.conf",
]:
    subprocess.run(step.split(), check=True)


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


web = socketserver.ThreadingTCPServer(("", 80), functools.partial(Files, directory=folder))
dns = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
dns.bind(("127.0.0.53", 53))

parent = os.pidfd_open(os.getpid())
if os.fork():
    os.execv(command[0], command)
for stream in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
threading.Thread(target=web.serve_forever, daemon=True).start()

# Every name has the one public address.
while parent not in select.select([dns, parent], [], [])[0]:
    query, client = dns.recvfrom(512)
    question = query[12 : query.index(0, 12) + 5]
    wants_ipv4 = question.endswith(b"\0\1\0\1")
    header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_ipv4, 0, 0, 0, 0])
    answer = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + socket.inet_aton(PUBLIC)
    dns.sendto(header + question + answer * wants_ipv4, client)
