"""An HTTP client that follows the proxy and certificate settings of a given environment.

The libraries read these only from their own process, which for the daemon is not the user's.
"""

import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib import request

import httpx2
import truststore

from ...model.errors import ConfigError

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_FOLDERS = "SSL_CERT_DIR"
_EXTRA = "NODE_EXTRA_CA_CERTS"


def proxy_for(url: httpx2.URL, env: Mapping[str, str]) -> httpx2.Proxy | None:
    def setting(name: str) -> str:
        return env.get(f"{name}_proxy", env.get(f"{name.upper()}_PROXY", "")).strip()

    address = setting(url.scheme) or setting("all")
    if not address and sys.platform == "darwin" and not request.proxy_bypass(url.host):
        address = request.getproxies().get(url.scheme, "")  # from System Settings
    if not address or any(_covers(entry, url) for entry in setting("no").replace(",", " ").split()):
        return None
    try:
        proxy = httpx2.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx2.InvalidURL):
        # Neither the message nor the cause may show the URL, which can hold a password.
        names = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise ConfigError(f"{names} is not an http, https or socks5 URL") from None
    if proxy.url.scheme == "https":
        proxy.ssl_context = trust(env)
    return proxy


def _covers(entry: str, url: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY names this host: `*`, a domain, `host:port` or a network."""
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(entry.strip("[]"), strict=False)
    domain = f".{entry.lower().lstrip('*.')}"
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = url.port or (443 if url.scheme == "https" else 80)
    return entry == "*" or f".{host}".endswith(domain) or f".{host}:{port}".endswith(domain)


def trust(env: Mapping[str, str]) -> ssl.SSLContext:
    """The authorities that the variables name, or else the system's: on a Mac, its keychains."""
    context: ssl.SSLContext
    if any(env.get(name) for name in (*_BUNDLES, _FOLDERS)):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in OpenSSL, a bundle replaces only the default bundle, and likewise a folder.
        defaults = ssl.get_default_verify_paths()
        context.load_verify_locations(capath=env.get(_FOLDERS) or defaults.openssl_capath)
        if not any(env.get(name) for name in _BUNDLES):
            with suppress(FileNotFoundError):
                context.load_verify_locations(defaults.openssl_cafile)
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in filter(env.get, (*_BUNDLES, _EXTRA)):
        try:
            try:
                context.load_verify_locations(env[name])
            except IsADirectoryError:  # requests takes a folder too
                context.load_verify_locations(capath=env[name])
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise ConfigError(f"{name} names {env[name]}, which cannot be used: {cause}") from error
    return context


def client_for(
    url: httpx2.URL, proxy: httpx2.Proxy | None, env: Mapping[str, str]
) -> httpx2.Client:
    """It follows no redirect, which could leak the token and would drop a POST's body."""
    verify = trust(env) if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.Client(proxy=proxy, verify=verify, trust_env=False, follow_redirects=False)
