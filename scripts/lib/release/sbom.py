"""A bill of materials in CycloneDX 1.5."""

import hashlib
import json
import platform
import uuid
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from urllib.parse import quote

from contents import Component


def sha256_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def hashes_of(file: Path) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256_of(file)}]


def describe(component: Component, is_shipped: bool) -> dict[str, Any]:
    system = platform.freedesktop_os_release()
    distribution = f"{system['ID']}-{system.get('VERSION_ID', 'unstable')}"
    address = f"pkg:deb/{system['ID']}/{component.name}@{quote(component.version)}?arch=source&distro={distribution}"
    linkage = "system" if not is_shipped else "bundled" if component.libraries else "compiled-in"
    described: dict[str, Any] = {
        "type": "library",
        "bom-ref": component.name,
        "name": component.name,
        "properties": [{"name": "penstock:linkage", "value": linkage}],
    }
    if not is_shipped:  # Its version is whichever the user has.
        return described
    files = [{"type": "file", "name": name, "hashes": hashes_of(path)} for name, path in component.libraries.items()]
    return described | {
        "version": component.version,
        "purl": address,
        # Debian states licences file by file, and not as one SPDX expression.
        "licenses": [{"license": {"name": f"See share/doc/penstock/licenses/{component.name}"}}],
        "components": sorted(files, key=lambda file: str(file["name"])),
    }


def bill_of(artefact: Path, version: str, components: list[Component], from_system: set[str], made: int) -> str:
    program = {
        "type": "application",
        "bom-ref": "penstock",
        "name": "penstock",
        "version": version,
        "licenses": [{"license": {"id": "Apache-2.0"}}],
        "hashes": hashes_of(artefact),
    }
    bill = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, sha256_of(artefact)).urn,
        "version": 1,
        "metadata": {
            "timestamp": datetime.fromtimestamp(made, timezone.utc).isoformat(),
            "component": program,
        },
        "components": [describe(each, each.name not in from_system) for each in components],
        "dependencies": [{"ref": "penstock", "dependsOn": [each.name for each in components]}],
    }
    return json.dumps(bill, indent=2) + "\n"
