"""What the server refuses, the limits on a program, and how the processes end."""

import asyncio
import http.client
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest

from crasp.live.workers import Limits, Worker

from support.browser import live

JSON = {"Content-Type": "application/json"}
ENDLESS = "def f(n) { return 1 if n == 0 else f(n - 1) + f(n - 1); }\nx = tokens * f(60);"
GREEDY = "x = [0];\nfor k in range(22) { x = x + x; }\ny = [x + x for k in range(9)];\nz = tokens;"


def request(address, path="/", fields=None, headers=None, body=None):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    try:
        body = body if fields is None else json.dumps(fields)
        connection.request("POST" if body else "GET", path, body, JSON | (headers or {}))
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "secret.rasp").write_text('x = "hunter2" if indices > 0 else "";')
    (folder / "secret").write_text("Hunter2 := true")
    (folder / "mine.crasp").write_bytes(b"\xef\xbb\xbf// </script> mine\r\nY := \r\n")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with live("mine.crasp", cwd=folder) as server:
        yield server


def test_it_listens_on_loopback_and_starts_from_the_file(server):
    process, address = server
    listening = [x for x in psutil.Process(process.pid).net_connections() if x.status == "LISTEN"]
    assert [f"http://{x.laddr.ip}:{x.laddr.port}/" for x in listening] == [address]
    assert address.startswith("http://127.0.0.1:")
    assert r'"// \u003c/script> mine\nY := \n"' in request(address)[1]


def test_a_taken_port_is_an_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in cli("explore", "--live", "--port", port, status=2)


def test_other_sites_and_hosts_are_refused(server):
    address, fields = server[1], {"text": "Y := true"}
    port = urlsplit(address).port
    for headers in (
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"site.example:{port}", "Origin": f"http://site.example:{port}"},
        {"Host": f"localhost.site.example:{port}"},
    ):
        for path, sent in (("/", None), ("/trace", fields), ("/nothing", None)):
            status, body = request(address, path, sent, headers)
            assert (status, list(json.loads(body))) == (403, ["error"]), headers
    assert request(address, "/trace", fields, {"Content-Type": "text/plain"})[0] == 415
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert "rows" in json.loads(request(address, "/trace", fields, own)[1])


def test_a_huge_program_and_bad_requests_are_refused(server):
    address = server[1]
    status, body = request(address, "/scene", {"text": "Y := true\n" * 10_001})
    assert (status, "limit of 100,000 characters" in body) == (413, True)
    assert request(address, "/scene", {}, {"Content-Length": "9000000"})[0] == 400
    for body in ("[]", "{", '{"text": 1}', "[" * 100_000, b"\xff"):
        assert request(address, "/scene", body=body)[0] == 400
    assert request(address, "/mine.crasp")[0] == 404


def test_a_program_reads_no_file(server, folder):
    for path in ("secret", "secret.rasp", str(folder / "secret.rasp")):
        loading = f'load "{path}";'
        for route, fields, cause in (
            ("/trace", {"text": loading}, "cannot load a file"),
            ("/trace", {"text": f"def f() {{ {loading} return x; }} y = f();"}, "cannot load"),
            ("/trace", {"text": path}, "error"),
            (
                "/prove",
                {"text": "Y := true", "against": "program", "other": loading},
                "cannot load",
            ),
            ("/prove", {"text": "Y := true", "against": path, "other": path}, "error"),
        ):
            body = request(server[1], route, fields)[1]
            assert cause in body
            assert "unter2" not in body


def test_a_program_is_stopped_at_each_limit_and_the_next_one_runs():
    async def answers():
        worker, found = Worker(), []
        for text, limits in (
            (ENDLESS, Limits(0.2)),
            (GREEDY, Limits(60, 300)),
            ("true", Limits(60)),
        ):
            found.append(json.loads((await worker.ask("trace", {"text": text}, limits)).body))
        await worker.close()
        return found

    slow, large, good = asyncio.run(answers())
    assert slow["error"]["message"] == "this was stopped, as it took more than 0.2 seconds"
    assert large["error"]["message"] == "this was stopped, as it took more than 300 MB of memory"
    assert good["words"][0]["verdicts"] == ["accept"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_no_process_is_left_behind(number, tmp_path, monkeypatch):
    """Ctrl-C comes during a proof, whose solver is a further process."""
    hard = """alphabet a b; A := #(#Q_a > 2 * #Q_b); B := #(#Q_b > 3 * #Q_a)
        Y := 97 * A = 89 * B + 99991"""
    claim = {"text": hard, "against": "program", "other": "alphabet a b\nY := false"}
    path, fields = ("/prove", claim) if number == signal.SIGINT else ("/scene", {"text": ENDLESS})
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with live(start_new_session=True) as (process, address), ThreadPoolExecutor() as threads:
        asking, own = threads.submit(request, address, path, fields), psutil.Process(process.pid)
        while len(family := own.children(recursive=True)) < (4 if path == "/prove" else 2):
            assert not asking.done(), asking.result()
            psutil.wait_procs([own], 0.05)
        os.killpg(process.pid, number)  # as a terminal does
        assert not "".join(process.communicate(timeout=30)).strip()
        assert process.returncode == (130 if number == signal.SIGINT else -number)
        for _ in range(1 if number == signal.SIGINT else 300):
            if not (left := list(filter(is_running, family))):
                break
            psutil.wait_procs(left, 0.1)
        assert not left
    assert number == signal.SIGKILL or not list(tmp_path.iterdir())


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
