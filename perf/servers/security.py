"""TLS and accounts for the secured clusters.

A request without credentials may do anything, so that every suite runs on them as it is. One with the credentials
of an `account` may do only what that account's role allows.
"""

import json
import secrets
import shutil
from base64 import b64encode

import urllib3

from perf.servers.packages import cached

ANONYMOUS = "opendistro_security_anonymous_backendrole"


def certificate_authority():
    """The file that a client must trust."""
    return cached("certificates", _issue_certificates) / "ca.pem"


def request(method, url, body=None, headers=None):
    """The reply of a test cluster, whether or not it has TLS."""
    trust = {"ca_certs": str(certificate_authority())} if url.startswith("https") else {}
    with urllib3.PoolManager(retries=False, timeout=120, **trust) as http:
        return http.request(method, url, json=body, headers=headers)


def account(url, product, name, role):
    """Credentials, as `cluster_auth` takes them, of a new user who has only this role."""

    def put(path, body, headers=None):
        reply = request("PUT", url + path, body, headers)
        assert reply.status < 300, reply.data
        return reply.json()

    password = f"{secrets.token_urlsafe(16)}aA1!"
    if product == "opensearch":
        put(f"/_plugins/_security/api/roles/{name}", role)
        user = {"password": password, "opendistro_security_roles": [name]}
        put(f"/_plugins/_security/api/internalusers/{name}", user)
        return f"{name}:{password}"
    # Elasticsearch gives every user the anonymous user's roles as well, but an API key has only its own.
    put(f"/_security/role/{name}", role)
    put(f"/_security/user/{name}", {"password": password, "roles": [name]})
    owner = {"authorization": f"Basic {b64encode(f'{name}:{password}'.encode()).decode()}"}
    return f"ApiKey {put('/_security/api_key', {'name': name, 'role_descriptors': {name: role}}, owner)['encoded']}"


def secure(config, product):
    """Add certificates and security files to a node's `config` folder. Returns the settings that use them."""
    shutil.copytree(certificate_authority().parent, config, dirs_exist_ok=True)
    return _secure_opensearch(config) if product == "opensearch" else _secure_elasticsearch()


def _secure_elasticsearch():
    return {
        "xpack.license.self_generated.type": "trial",  # For document-level security.
        "xpack.security.enabled": True,
        "xpack.security.authc.anonymous.roles": "superuser",
        "xpack.security.http.ssl": {"enabled": True, "certificate": "node.pem", "key": "node.key"},
    }


def _secure_opensearch(config):
    basic = {"http_authenticator": {"type": "basic", "challenge": False}, "authentication_backend": {"type": "intern"}}
    domain = {"http_enabled": True, "order": 0, **basic}
    files = {
        "config": {"config": {"dynamic": {"http": {"anonymous_auth_enabled": True}, "authc": {"basic": domain}}}},
        "roles_mapping": {"all_access": {"backend_roles": [ANONYMOUS]}},
        "allowlist": {"config": {"enabled": False}},
        "whitelist": {"config": {"enabled": False}},
    } | {name: {} for name in ("roles", "internal_users", "action_groups", "tenants", "nodes_dn")}
    (config / "opensearch-security").mkdir()
    for name, entries in files.items():
        meta = {"_meta": {"type": name.replace("_", ""), "config_version": 2}}
        (config / f"opensearch-security/{name}.yml").write_text(json.dumps(meta | entries))
    tls = {"pemcert_filepath": "node.pem", "pemkey_filepath": "node.key", "pemtrustedcas_filepath": "ca.pem"}
    return {
        "plugins.security": {
            "ssl.transport": tls,
            "ssl.http": {"enabled": True, **tls},
            "allow_default_init_securityindex": True,
            "restapi.roles_enabled": ["all_access"],
            # The strictest arrangement, under which a request for every index is refused.
            "system_indices.enabled": True,
            "system_indices.permission.enabled": True,
        }
    }


def _issue_certificates(folder):
    import trustme
    from cryptography.hazmat.primitives import serialization

    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    node = authority.issue_cert("127.0.0.1", "localhost", key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    node.cert_chain_pems[0].write_to_path(folder / "node.pem")
    key = serialization.load_pem_private_key(node.private_key_pem.bytes(), None)
    pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / "node.key").write_bytes(key.private_bytes(*pkcs8))
