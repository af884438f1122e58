"""The NSL-KDD intrusion records (Tavallaee, Bagheri, Lu and Ghorbani, 2009), as published.

Bounds follow from the fields' definitions: rates, flags, and counts over windows of fixed size.
Fields with no natural limit get a round power of ten on a logarithmic scale.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from qcore.data.columns import Column, name_key
from qcore.data.contracts import DataFormat, Table
from qcore_plugins.formats.delimited import CsvFormat

if TYPE_CHECKING:
    import pyarrow as pa

_SERVICES = """aol auth bgp courier csnet_ns ctf daytime discard domain domain_u echo eco_i ecr_i
efs exec finger ftp ftp_data gopher harvest hostnames http http_2784 http_443 http_8001 imap4 IRC
iso_tsap klogin kshell ldap link login mtp name netbios_dgm netbios_ns netbios_ssn netstat nnsp
nntp ntp_u other pm_dump pop_2 pop_3 printer private red_i remote_job rje shell smtp sql_net ssh
sunrpc supdup systat telnet tftp_u tim_i time urh_i urp_i uucp uucp_path vmnet whois X11 Z39_50"""
_FLAGS = "OTH REJ RSTO RSTOS0 RSTR S0 S1 S2 S3 SF SH"

# In file order: categories as text, or the upper bound.
_FIELDS: dict[str, str | float] = {
    "duration": 1e5,
    "protocol_type": "tcp udp icmp",
    "service": _SERVICES,
    "flag": _FLAGS,
    "src_bytes": 1e10,
    "dst_bytes": 1e10,
    "land": 1,
    "wrong_fragment": 3,
    "urgent": 3,
    "hot": 100,
    "num_failed_logins": 5,
    "logged_in": 1,
    "num_compromised": 1e4,
    "root_shell": 1,
    "su_attempted": 2,
    "num_root": 1e4,
    "num_file_creations": 100,
    "num_shells": 5,
    "num_access_files": 10,
    "num_outbound_cmds": 1,
    "is_host_login": 1,
    "is_guest_login": 1,
    "count": 511,
    "srv_count": 511,
    "serror_rate": 1,
    "srv_serror_rate": 1,
    "rerror_rate": 1,
    "srv_rerror_rate": 1,
    "same_srv_rate": 1,
    "diff_srv_rate": 1,
    "srv_diff_host_rate": 1,
    "dst_host_count": 255,
    "dst_host_srv_count": 255,
    "dst_host_same_srv_rate": 1,
    "dst_host_diff_srv_rate": 1,
    "dst_host_same_src_port_rate": 1,
    "dst_host_srv_diff_host_rate": 1,
    "dst_host_serror_rate": 1,
    "dst_host_srv_serror_rate": 1,
    "dst_host_rerror_rate": 1,
    "dst_host_srv_rerror_rate": 1,
}
_UNLIMITED = {100, 1e4, 1e5, 1e10}

# The attacks of the training file, then the further ones of the test file.
_ATTACKS = {
    "normal": "normal",
    "dos": "back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm",
    "probe": "ipsweep nmap portsweep satan mscan saint",
    "r2l": """ftp_write guess_passwd imap multihop phf spy warezclient warezmaster
        named sendmail snmpgetattack snmpguess worm xlock xsnoop""",
    "u2r": "buffer_overflow loadmodule perl rootkit httptunnel ps sqlattack xterm",
}
_CLASS_OF = {attack: kind for kind, attacks in _ATTACKS.items() for attack in attacks.split()}
_LABEL, _DIFFICULTY = "class", "difficulty"
_NAMES = (*_FIELDS, _LABEL, _DIFFICULTY)


class NslKddFormat(DataFormat):
    """KDDTrain+.txt or KDDTest+.txt, gzipped or not: 41 features, and five classes as the label."""

    name = "nsl_kdd"

    def columns(self) -> dict[str, Column]:
        return {name: _column(field) for name, field in _FIELDS.items()} | {
            _LABEL: Column(categories=tuple(_ATTACKS))
        }

    def label(self) -> str:
        return _LABEL

    def ignored(self) -> tuple[str, ...]:
        return (_DIFFICULTY,)

    def open(self, path: Path) -> Table:
        table = CsvFormat(names=_NAMES).open(path)

        def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
            for batch in table.batches(names):
                if _LABEL in names:
                    batch = batch.set_column(names.index(_LABEL), _LABEL, _classes(batch[_LABEL]))
                yield batch

        return replace(table, batches=batches)

    def open_unlabelled(self, path: Path, features: list[str]) -> Table:
        return CsvFormat(names=_NAMES).open_unlabelled(path, features)


def _column(field: str | float) -> Column:
    if isinstance(field, str):
        return Column(categories=tuple(field.split()))
    return Column(bounds=(0, field), scale="log" if field in _UNLIMITED else "linear")


def _classes(attacks: pa.Array) -> pa.Array:
    import pyarrow as pa

    encoded = attacks.dictionary_encode()
    kinds = [_CLASS_OF.get(name_key(attack), attack) for attack in encoded.dictionary.to_pylist()]
    return pa.array(kinds, pa.string()).take(encoded.indices)
