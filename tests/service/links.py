"""Ways to stand between the service and a test's own Redis: to slow it, and to watch it."""

import socket
import time
from contextlib import contextmanager, suppress
from threading import Thread


@contextmanager
def slow_link(redis, bytes_per_second):
    """An address for the Redis, over which each connection carries so much each way."""

    def carry(source, target):
        with suppress(OSError), source:
            while data := source.recv(1 << 17):
                time.sleep(len(data) / bytes_per_second)
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", redis.port))
                for pair in (ends, ends[::-1]):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    Thread(target=carry, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=accept, daemon=True).start()
        yield f"redis://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def scripts_checked(redis):
    """Fails if a script uses a key that its call did not declare.

    Afterwards the set that it gives holds each command of a script with each of its keys.
    """
    touched, declared = set(), None
    with socket.create_connection(("127.0.0.1", redis.port), 30) as link, link.makefile() as lines:
        link.sendall(b"MONITOR\r\n")
        assert lines.readline() == "+OK\n"
        yield touched
        redis.client.echo("the end")
        for line in lines:
            source, _, quoted = line.partition('] "')
            command, *words = quoted[:-2].split('" "')
            if command == "ECHO":
                break
            if command == "EVALSHA":
                declared = set(words[2 : 2 + int(words[1])])
            elif source.endswith("lua") and declared is not None and command != "PUBLISH":
                # The set of streams has keys as its members.
                named = words[:1] if command.startswith("Z") else words
                keys = {word for word in named if word.startswith("nextsym:")}
                assert keys <= declared, line[:300]
                touched |= {(command, key) for key in keys}
