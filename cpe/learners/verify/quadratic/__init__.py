"""Evidence that is linear in the rival, less a quadratic form: its ledger and its certificate."""

from cpe.learners.verify.quadratic.certificate import QuadraticCertificate
from cpe.learners.verify.quadratic.ledger import QuadraticLedger

__all__ = ["QuadraticCertificate", "QuadraticLedger"]
