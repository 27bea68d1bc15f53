"""A `python` that forks each stage from a process which has imported the libraries already.

Those imports are three quarters of a tiny run. The project's own code is still read afresh.
"""

import json
import os
import runpy
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager

LIBRARIES = ["torch", "timm", "onnx", "onnxruntime", "matplotlib.figure", "cv2"]
STREAMS = [0, 1, 2]
SCRIPT = """#!/bin/sh
case "$1 $2" in "-m stages."*) exec {python} -S {this} {address} "$2";; esac
exec {python} "$@"
"""


@contextmanager
def warm_python(folder):
    """For as long as it lasts, `folder` holds that `python`."""
    names = {"python": sys.executable, "this": __file__, "address": str(folder / "socket")}
    (folder / "python").write_text(SCRIPT.format(**{k: shlex.quote(v) for k, v in names.items()}))
    (folder / "python").chmod(0o755)
    with socket.create_server(names["address"], family=socket.AF_UNIX) as listener:
        # Python notes at start-up whether its output can seek, and a stage's cannot.
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        server = subprocess.Popen([sys.executable, __file__], stdin=listener, **pipes)
    yield folder
    server.kill()
    server.communicate()


def serve(listener):
    import multiprocessing

    for name in LIBRARIES:
        __import__(name)
    while True:
        with listener.accept()[0] as client:
            request, streams, _, _ = socket.recv_fds(client, 2**20, len(STREAMS))
            arguments = streams, *json.loads(request)
            stage = multiprocessing.get_context("fork").Process(target=run, args=arguments)
            stage.start()
            stage.join()
            for stream in streams:
                os.close(stream)
            client.send(bytes([stage.exitcode % 256]))


def run(streams, module, folder, environment):
    for own, given in zip(STREAMS, streams, strict=True):
        os.dup2(given, own)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path[0] = folder
    runpy.run_module(module, run_name="__main__")


def call(address, module):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        request = json.dumps([module, os.path.realpath("."), dict(os.environ)])
        socket.send_fds(server, [request.encode()], STREAMS)
        return server.recv(1)[0]


if __name__ == "__main__":
    sys.exit(call(*sys.argv[1:]) if sys.argv[1:] else serve(socket.socket(fileno=os.dup(0))))
