"""A throwaway certificate authority."""

import datetime
import ipaddress
import secrets
import ssl
from collections import namedtuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

Identity = namedtuple("Identity", "cert key")  # Paths of PEM files.


class Authority:
    def __init__(self, directory, *, key=None, days=30):
        self._directory = directory
        self._key = key or ec.generate_private_key(ec.SECP256R1())
        self._name = _name_of(f"test CA {secrets.token_hex(4)}")
        signing_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        extensions = [(x509.BasicConstraints(True, None), True), (signing_only, True)]
        self.cert, self.key = self._sign(self._name, self._key, days, extensions)

    def issue(self, host, *, days=30):
        """A server's identity. With negative days, it has expired."""
        try:
            name = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        key = ec.generate_private_key(ec.SECP256R1())
        return self._sign(_name_of("test server"), key, days, [(x509.SubjectAlternativeName([name]), False)])

    def _sign(self, subject, key, days, extensions):
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = (
            x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=30))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)
        )
        for extension, critical in extensions:
            builder = builder.add_extension(extension, critical)
        stem = self._directory / secrets.token_hex(6)
        identity = Identity(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        pem = serialization.Encoding.PEM
        identity.cert.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        identity.key.touch(0o600)
        identity.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return identity


def server_context(identity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*identity)
    return context


def client_context(ca_file):
    """Verifies as strictly as Python 3.13 does, and tells a cut connection from a closed one."""
    context = ssl.create_default_context(cafile=ca_file)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    return context


def _name_of(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
