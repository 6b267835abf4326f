"""Stands between the filter and the test's Dovecot, to record commands and to cut the line."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    """`cut` is a command and a moment, "before" or "after" the server gets it, at which to hang up once.

    `refusal` is a command, the words to answer it with in the server's place (None to hang up), and how many times.
    """

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Session)
        self.upstream, self.port = upstream, self.server_address[1]
        self.commands, self.cut, self.rewrite = [], None, None
        self.refusal, self.connections, self.downloaded = None, 0, 0


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        relay.connections += 1
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.upstream)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if ready is server:
                    relay.downloaded += len(data)
                    client.sendall(data.replace(*relay.rewrite) if relay.rewrite else data)
                    continue
                relay.commands.append(data.decode().strip().split(" ", 1)[-1])
                if relay.refusal and relay.refusal[0] in relay.commands[-1] and relay.refusal[2] > 0:
                    command, words, times = relay.refusal
                    relay.refusal = (command, words, times - 1)
                    if words is None:
                        return
                    client.sendall(b"%s %s\r\n" % (data.split()[0], words.encode()))
                    continue
                if relay.cut and relay.cut[0] in relay.commands[-1]:
                    moment, relay.cut = relay.cut[1], None
                    if moment == "after":
                        server.sendall(data)
                        _await_completion(server, data.split()[0])
                    return
                server.sendall(data)


def _await_completion(server, tag):
    with server.makefile("rb") as replies:
        next(line for line in replies if line.startswith(tag))


@contextmanager
def relay_to(port):
    with Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
