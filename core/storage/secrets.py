"""Refusing a URI that may hold a key, since URIs end up in logs and in a job's metadata."""

import re
from urllib.parse import unquote

from echelon.core.errors import InputError

# By kind of store, the options of its URIs that are known to hold no secret.
_HARMLESS_OPTIONS = {
    "S3": (
        "region",
        "scheme",
        "endpoint_override",
        "allow_bucket_creation",
        "allow_bucket_deletion",
        "allow_delayed_open",
        "smart_defaults",
        "tls_ca_dir_path",
        "tls_ca_file_path",
        "tls_verify_certificates",
    ),
    "Google Cloud Storage": ("location", "project_id", "retry_limit_seconds"),
    "Azure": ("background_writes", "blob_storage_authority", "credential_kind", "dfs_storage_authority", "enable_tls"),
    "HDFS": ("buffer_size", "default_block_size", "replication", "user"),
}
_ADVICE = "it would end up in logs. Put keys in the environment, as in AWS_SECRET_ACCESS_KEY"


def refuse_secrets(uri: str) -> None:
    """Raises `InputError` if the URI may hold a secret. The message repeats no part of it that could be one."""
    if re.search(r":/+[^/]*:.*@", uri):  # user:password@host
        raise InputError(f"a URI may not hold a key: {_ADVICE}")
    if "#" in uri:
        raise InputError("a URI may not hold a #; in a folder's name, write it as %23")
    _, _, query = uri.partition("?")
    for option in query.split("&"):
        if option and not _is_harmless(option):
            raise InputError(
                f"{_named(option)} of the URI is not known to be harmless, and if it holds a key, {_ADVICE}"
            )


def _is_harmless(option: str) -> bool:
    name, _, value = option.partition("=")
    is_known = any(name in names for names in _HARMLESS_OPTIONS.values())
    may_hide_another = re.search(r"[@?;=]", unquote(value))
    return is_known and not may_hide_another


def _named(option: str) -> str:
    """Returns words for an option. What does not look like NAME=VALUE may itself be the secret."""
    name, equals, _ = option.partition("=")
    return f'the option "{name}"' if equals and re.fullmatch(r"[A-Za-z_-]{1,24}", name) else "an option"
