"""What differs between the kinds of subject that a manifest's `kind` names."""

from dataclasses import replace

from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker import Description, Fault

PROTOCOLS = ("ke", "uake", "ake")


class Kind:
    """A primitive: it defines its operations and verifies them itself."""

    # What its rows are called if it could not be loaded and the job names no operation.
    usual_operations: tuple[str, ...] = ()
    # Whether it has NIST's known-answer records, on which its back ends must agree.
    has_records = False
    keeps_member_keys = False

    def macros(self, implementation: Implementation) -> dict[str, int]:
        return {}

    def complete(self, found: Description) -> Description:
        """Returns a build's description with the facts that follow. Raises if it is of another kind."""
        if not found.operations:
            raise Fault("the build has no operations: define kb_operations")
        return found


class Stateful(Kind):
    keeps_member_keys = True


class Kem(Kind):
    usual_operations = ("keygen", "encaps", "decaps")
    has_records = True

    def macros(self, implementation: Implementation) -> dict[str, int]:
        wanted = {"KB_KEM": implementation.sizes, "KB_VALIDATES_INPUTS": implementation.validates_inputs}
        return {name: 1 for name, holds in wanted.items() if holds}

    def complete(self, found: Description) -> Description:
        if not found.sizes:
            raise Fault("the build has no KEM: give sizes in its manifest, or set them in kb_configure")
        pk, ct = found.sizes["pk"], found.sizes["ct"]
        facts = dict(found.facts)
        for protocol, sent, answered in zip(PROTOCOLS, (pk, pk + ct, pk + ct), (ct, ct, 2 * ct), strict=True):
            facts |= {f"{protocol}-client-tx": sent, f"{protocol}-server-tx": answered}
        return replace(found, facts=facts)


_KINDS = {"kem": Kem(), "primitive": Kind(), "stateful": Stateful()}


def of(implementation: Implementation) -> Kind:
    return _KINDS[implementation.kind]
