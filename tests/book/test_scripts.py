"""The book's scripts refuse bad arguments before they start any work."""

import subprocess
import sys

import pytest

from tooling import BOOK_DIRECTORY
from tooling.website import create_server


def assert_usage_error(script, arguments, message):
    command = [sys.executable, BOOK_DIRECTORY / script, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert process.returncode == 2
    assert message in process.stderr


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        ("build.py", ["--execute", "missing.ipynb"], "missing.ipynb is not a notebook"),
        ("build.py", ["--no-build"], "--no-build requires --execute"),
        ("serve.py", ["--port", "70000"], "cannot listen on port 70000"),
    ],
)
def test_bad_argument_is_refused(script, arguments, message):
    assert_usage_error(script, arguments, message)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets two servers bind one port")
def test_port_in_use_is_refused(tmp_path):
    with create_server(tmp_path, port=0) as server:
        assert_usage_error("serve.py", ["--port", str(server.server_port)], "choose another")


def test_server_listens_on_loopback_only(tmp_path):
    with create_server(tmp_path, port=0) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
