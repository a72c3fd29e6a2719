"""What has been found out about the rows and the search, which a reader must be told."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    """Sentences for the user, from the gravest kind to the mildest."""

    # Each names a cause and its fix; any of them withholds the certificate.
    objections: list[str] = field(default_factory=list)
    approximate: list[str] = field(default_factory=list)
    # Phrases that narrow the claim.
    scope: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    # Input that is valid, but probably not what was meant.
    doubts: list[str] = field(default_factory=list)
    fingerprint: str | None = None
