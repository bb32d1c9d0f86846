"""Opens the server's socket, and lists the addresses at which a phone can reach it."""

import ipaddress
import socket

import ifaddr

from ..errors import InputError, describe_error


def open_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket. Port 0 takes any free port. Raises InputError."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: an invalid host name
        raise InputError(
            f"cannot listen on {host}, port {port}: {describe_error(error)}"
        ) from error


def is_loopback(listener: socket.socket) -> bool:
    """Return whether only this machine can connect to `listener`."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def list_origins(listener: socket.socket) -> list[str]:
    """Return `http://HOST:PORT` for each address of `listener`."""
    host, port = listener.getsockname()[:2]
    hosts = [f"[{host}]" if ":" in host else host]
    if ipaddress.ip_address(host).is_unspecified:
        # From the interfaces, because Debian resolves its own host name to loopback.
        addresses = [str(ip.ip) for nic in ifaddr.get_adapters() for ip in nic.ips if ip.is_IPv4]
        hosts = [ip for ip in addresses if not ipaddress.ip_address(ip).is_loopback]
        if not hosts or listener.family != socket.AF_INET:
            hosts = [socket.gethostname()]
    return [f"http://{host}:{port}" for host in hosts]
