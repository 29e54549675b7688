"""The language server reports what would crash MLIR's readers, and lives on."""

import json
import subprocess

import pytest

from processes import BUILD
from test_sources import TEXT, UNREADABLE, find_fatal_bytecode

URI = "file:///%C3%A9.mlir"
CONCAT = UNREADABLE["crashes MLIR's parser or verifier"][0]


def converse(*requests):
    """Returns the server's messages between its start and its end."""
    start = {"id": "start", "method": "initialize", "params": {"capabilities": {}}}
    requests = [start, *requests, {"id": "end", "method": "shutdown"}, {"method": "exit"}]
    bodies = [json.dumps({"jsonrpc": "2.0", **request}).encode() for request in requests]
    stream = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    stream = subprocess.check_output(
        [BUILD / "bin/mp-lsp-server", "--log=error"], input=stream, timeout=600
    )
    messages = []
    while stream:
        header, _, stream = stream.partition(b"\r\n\r\n")
        length = int(header.removeprefix(b"Content-Length: "))
        messages.append(json.loads(stream[:length]))
        stream = stream[length:]
    # Were edits incremental, the server would hold a text that no message has.
    assert messages[0]["result"]["capabilities"]["textDocumentSync"]["change"] == 1
    assert messages[-1]["id"] == "end"
    return messages[1:-1]


def open_text(text):
    document = {"uri": URI, "languageId": "mlir", "version": 0, "text": text}
    return {"method": "textDocument/didOpen", "params": {"textDocument": document}}


def change_text(version, text, **more):
    params = {
        "textDocument": {"uri": URI, "version": version},
        "contentChanges": [{"text": text, **more}],
    }
    return {"method": "textDocument/didChange", "params": params}


def get_faults(messages):
    """For each version of the document, what the editor ends up showing."""
    published = [message["params"] for message in messages if "params" in message]
    assert {params["uri"] for params in published} == {URI}
    return {p["version"]: " ".join(d["message"] for d in p["diagnostics"]) for p in published}


def test_crlf_and_non_ascii_text():
    assert get_faults(converse(open_text(TEXT.replace("\n", "\r\n")))) == {0: ""}


@pytest.mark.parametrize("message", UNREADABLE)
def test_a_document_that_would_crash_the_parser(message):
    bad = UNREADABLE[message][0]
    where = {"textDocument": {"uri": URI}, "position": {"line": 2, "character": 8}}
    hover = {"id": "hover", "method": "textDocument/hover", "params": where}
    messages = converse(open_text(bad), hover, change_text(1, TEXT), hover, change_text(2, bad))
    faults = get_faults(messages)
    assert message in faults[0]
    assert faults[1] == ""
    assert faults[2] == faults[0]
    answers = [answer["result"] for answer in messages if "result" in answer]
    assert answers[0] is None
    assert "arith.constant" in answers[1]["contents"]["value"]


def test_all_that_the_server_reads_is_screened():
    start = {"line": 0, "character": 0}
    messages = converse(
        open_text(f"a syntax error (\n// -----\n{CONCAT}"),
        change_text(1, f'"unknown.op"() : () -> ()\n{CONCAT}'),
        change_text(2, CONCAT, range={"start": start, "end": start}),
    )
    faults = get_faults(messages)
    assert all("crashes MLIR's parser" in faults[version] for version in range(3))


def test_damaged_bytecode(tmp_path):
    requests = []
    for name, contents in zip(("good", "bad"), find_fatal_bytecode(), strict=True):
        (tmp_path / name).write_bytes(contents)
        params = {"uri": f"mlir.bytecode-mlir://{tmp_path / name}"}
        requests.append({"id": name, "method": "mlir/convertFromBytecode", "params": params})
    bad, good = converse(*reversed(requests))
    assert bad["id"] == "bad"
    assert "its bytecode is damaged" in bad["error"]["message"]
    assert "arith.constant 7" in good["result"]["output"]
