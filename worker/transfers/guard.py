"""HTTP requests to callers' URLs, which must not lead into the operator's own network."""

import asyncio
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

Networks = Sequence[IPv4Network | IPv6Network]

_NAT64 = IPv6Network("64:ff9b::/96")


class AddressRefused(Exception):
    """Its text is the host, none of whose addresses may be reached."""


def is_allowed(address: str, allowed: Networks) -> bool:
    """Whether an address is public, or in a network that the operator has allowed."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        # These reach the IPv4 address that they contain.
        translated = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    special = ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False)
    return (ip.is_global and not special) or any(ip in network for network in allowed)


def check_host(host: str, allowed: Networks) -> None:
    """Raise `AddressRefused` for what can be seen without a look-up. Connecting checks again."""
    try:
        literal = "127.0.0.1" if host == "localhost" else host
        addresses = _addresses(literal, socket.AI_NUMERICHOST)
    except (socket.gaierror, UnicodeError):  # A name, and no address.
        return
    if not any(is_allowed(address, allowed) for address in addresses):
        raise AddressRefused(host)


class GuardedTransport(httpx.AsyncHTTPTransport):
    """Connects to the very address that it checked, so a second look-up cannot lead elsewhere.

    A client with this transport uses no proxy.
    """

    def __init__(self, allowed: Networks) -> None:
        # The pool knows addresses, not names: a kept connection would skip a certificate's check.
        super().__init__(limits=httpx.Limits(max_keepalive_connections=0))
        self._allowed = allowed

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode()
        found = await asyncio.to_thread(_addresses, host)
        addresses = [address for address in found if is_allowed(address, self._allowed)]
        if not addresses:
            raise AddressRefused(host)
        while True:
            pinned = httpx.Request(
                request.method,
                request.url.copy_with(host=addresses.pop(0)),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host},
            )
            try:
                return await super().handle_async_request(pinned)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if not addresses:
                    raise


def _addresses(host: str, flags: int = 0) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)
    return [str(info[4][0]) for info in found]
