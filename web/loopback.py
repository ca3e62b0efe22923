"""Telling this machine's own requests from the rest."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers


def is_loopback(host: str) -> bool:
    """No name is looked up, since what it points to can change.

    >>> [is_loopback(host) for host in ("localhost", "::1", "0.0.0.0", "", "localhost.example")]
    [True, True, False, False, False]
    """
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def is_local_host(header: str) -> bool:
    """Whether a `Host` header names this machine.

    >>> [is_local_host(one) for one in ("[::1]:80", "localhost:x", "a@localhost", "example.org")]
    [True, False, False, False]
    """
    try:
        url = urlsplit(f"//{header}")
        is_plain = url.netloc == header and url.username is None and url.port != 0
    except ValueError:
        return False
    return is_plain and is_loopback(url.hostname or "")


def is_local_request(headers: Headers) -> bool:
    """False for what a proxy passes on under a public name, or another site's page sends.

    Both reach a loopback port. A browser gives that site as the origin or, if the site has pointed
    its own name at this machine, as the host.
    """
    host = headers.get("host", "localhost")
    return is_local_host(host) and headers.get("origin") in (None, f"http://{host}")
