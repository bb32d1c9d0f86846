"""Creates the TLS context of every connection that yawgate makes."""

import ssl

from ..errors import InputError, describe_error
from .files import PathLike


def create_tls_context(ca_file: PathLike | None = None) -> ssl.SSLContext:
    """Return a client context that verifies the certificate and the host name.

    Args:
        ca_file: A PEM file that replaces the system's CA certificates.

    Raises:
        InputError: `ca_file` cannot be read, or holds no certificate.
    """
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise InputError(f"{ca_file}: not a certificate in PEM format") from None
    except OSError as error:
        raise InputError(f"{ca_file}: {describe_error(error)}") from error
    # Strict mode, the default from Python 3.13, rejects most devices' self-signed certificates.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
