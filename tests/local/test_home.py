import socket

from feedmill.local.home import LOOPBACK, Home, free_port


def test_passwords_are_generated_once_and_only_their_owner_can_read_them(tmp_path):
    home = Home(tmp_path / "home")
    with home.changing():
        password = home.secret("admin_password")
        assert password != home.secret("mysql_password")
    assert Home(home.path).secret("admin_password") == password
    assert home.path.stat().st_mode & 0o777 == 0o700
    assert (home.path / "secrets.json").stat().st_mode & 0o777 == 0o600


def test_a_port_is_kept_until_something_else_takes_it(tmp_path):
    home = Home(tmp_path)

    def port(first):
        with home.changing():
            return home.port("api", first, running=False)

    kept = port(21000)
    assert port(22000) == kept
    with socket.create_server((LOOPBACK, kept)):
        assert home.port("api", 21000, running=True) == kept
        assert port(21000) != kept


def test_two_stacks_that_start_together_get_different_ports():
    with free_port(21000) as one, free_port(21000) as other:
        assert one != other
        socket.create_server((LOOPBACK, one)).close()
