"""A relay on loopback that records what passes through it."""

import select
import socket
import threading
from contextlib import suppress


def place_of(address):
    host, port = address.split(":")
    return host, int(port)


class Relay:
    """Stands in front of `target`. `streams` has what each side of each connection has sent."""

    def __init__(self, target):
        self._target = place_of(target)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.streams = []
        self.connections = []
        self._is_open = True
        self._threads = []
        self._start(self._accept)

    def close(self):
        self._is_open = False
        self._threads[0].join()
        for index in range(len(self.connections)):
            self.cut(index)
        for thread in self._threads:
            thread.join()
        for end in [self._listener, *(end for pair in self.connections for end in pair)]:
            end.close()

    def cut(self, index):
        for end in self.connections[index]:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _start(self, work, *arguments):
        self._threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self._threads[-1].start()

    def _accept(self):
        while self._is_open:
            if select.select([self._listener], [], [], 0.05)[0]:
                caller, called = self._listener.accept()[0], socket.create_connection(self._target)
                self.connections.append((caller, called))
                for source, sink in (caller, called), (called, caller):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.streams.append(bytearray())
                    self._start(self._forward, source, sink, self.streams[-1])

    @staticmethod
    def _forward(source, sink, record):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                record += data
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
