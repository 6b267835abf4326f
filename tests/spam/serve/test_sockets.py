import socket
import stat

import pytest

from benchmarks.daemon import accepts, connect
from mailmargin.spam.serve.sockets import describe, is_local, is_protected, listening, parse_address
from mailmargin.support.errors import InputError, MailmarginError


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("783", ("127.0.0.1", 783)),
        (":783", ("127.0.0.1", 783)),
        (" localhost:783 ", ("localhost", 783)),
        ("[::1]:783", ("::1", 783)),
        ("/run/a:1", "/run/a:1"),
        ("unix:/run/spamd", "/run/spamd"),
    ],
)
def test_addresses_as_people_type_them(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize("text", ["", "localhost", "localhost:spamd", "localhost:70000", "http://localhost:80"])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_address(text)


def test_a_port_alone_is_local_and_a_taken_one_is_named():
    with listening("0") as first:
        assert is_local(first)
        assert not is_protected(first)
        with pytest.raises(MailmarginError, match="already in use"), listening(describe(first)):
            pass


def test_connections_do_not_delay_small_writes():
    with listening("0") as listener, connect(listener.getsockname()), listener.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_socket_is_for_its_group_and_is_removed_afterwards(tmp_path):
    with listening(f"{tmp_path}/s") as listener:
        assert stat.S_IMODE((tmp_path / "s").stat().st_mode) == 0o660
        assert is_protected(listener)
    assert not (tmp_path / "s").exists()
    with listening(f"{tmp_path}/s", 0o666) as listener:
        assert not is_protected(listener)


def test_only_an_abandoned_socket_is_replaced(tmp_path):
    path = f"{tmp_path}/s"
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(path)
    with listening(path):
        with pytest.raises(MailmarginError, match="already in use"), listening(path):
            pass
        assert accepts(path)
    (tmp_path / "notes").write_text("keep")
    with pytest.raises(MailmarginError), listening(f"{tmp_path}/notes"):
        pass
    assert (tmp_path / "notes").read_text() == "keep"
