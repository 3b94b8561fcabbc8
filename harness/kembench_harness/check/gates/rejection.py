"""Finds the bytes of sk that serve rejection alone, and makes sure that they are a secret."""

from collections.abc import Sequence
from dataclasses import dataclass

from kembench_harness.check import key_bytes
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.key_bytes import GROUP, SECRET_BYTES, KeyBytes, Result
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault

SEARCH_SECONDS, LONG_SEARCH_SECONDS = 0.05, 5.0
MAX_CONSTANT_BYTES = 8


@dataclass(frozen=True)
class Rejection:
    """How a scheme rejects. `scrambled` is sk with other rejection bytes, if it has any.

    In a `composed` scheme a rejected secret depends on further secrets, as in a hybrid.
    """

    summary: str
    scrambled: bytes | None = None
    composed: bool = False
    complete: bool = True


def study(trial: Trial, probes: Sequence[Change], results: Sequence[Result]) -> Rejection:
    """Finds how the scheme rejects.

    `results` are what dec gives for the `probes`, which change the sample's first ciphertext.
    """
    with KeyBytes(trial) as key:
        return _Study(trial, key, dict(zip(probes, results, strict=True))).conclude()


@dataclass
class _Study:
    trial: Trial
    key: KeyBytes
    results: dict[Change, Result]

    def conclude(self) -> Rejection:
        key = self.key
        silent = [change for change, (error, _) in self.results.items() if not error]
        tolerant = False
        for seconds in (SEARCH_SECONDS, LONG_SEARCH_SECONDS):
            key.search(seconds)
            final = key.complete or seconds == LONG_SEARCH_SECONDS
            try:
                if change := self._rejected_by_spare_bytes():
                    return self._implicit(change)
            except Fault:
                # Bytes that look spare one by one may be a secret whose errors the decoder corrects.
                tolerant = not self._opens(key.scrambled(key.spare))
                if final and not tolerant:
                    raise
            else:
                final = final or not silent
            if final or tolerant:
                break
        if not silent:
            return Rejection("dec returns an error")
        for change in silent:
            self._require_a_secret(change)
        if tolerant:
            return Rejection("rejection depends on the secret that decrypts")
        unread = [run for run in key_bytes.runs(key.random_spare) if len(run) >= SECRET_BYTES]
        if unread and key.complete and key.other_sk:
            raise Fault(
                "a changed ciphertext is not rejected: the result does not depend on the rejection secret z, "
                f"for nothing reads the random {key_bytes.named(p for run in unread for p in run)} of sk"
            )
        if not key.complete:
            return Rejection(
                "no rejection secret was found in the part of sk that time allowed", complete=False
            )
        return Rejection("no bytes of sk serve rejection alone")

    def _rejected_by_spare_bytes(self) -> Change | None:
        """Returns a change whose result depends on random bytes that a valid ciphertext does not need."""
        scrambled = self.key.scrambled(self.key.random_spare)
        changes = self.results if self.key.random_spare else ()
        return next((c for c in changes if self._dec(c, scrambled) not in (self.results[c], None)), None)

    def _opens(self, sk: bytes) -> bool:
        return self._dec(Change(0, b""), sk) == (False, self.trial.sample.exchanges[0].ss)

    def _dec(self, change: Change, sk: bytes) -> Result | None:
        return self.key.results(self.trial.sample.exchanges[0], sk, [change])[0]

    def _require_a_secret(self, change: Change) -> None:
        key = self.key
        if not key.other_sk:
            return
        # An outsider can make either key. One that opens the valid ciphertext is no outsider's.
        for sk in (key.other_sk, key.keeping(key.public)):
            if not self._opens(sk) and self._dec(change, sk) == self.results[change]:
                raise Fault(
                    f"rejection depends on nothing secret: with {change} of ct changed, the result follows "
                    "from ct, pk and bytes that are the same in every key"
                )

    def _implicit(self, change: Change) -> Rejection:
        key = self.key
        secret = key.affecting(change, self.results[change], sorted(key.random_spare), SECRET_BYTES)
        if len(secret) <= SECRET_BYTES - GROUP:
            # Beside an error, a decoder may leave anything in ss.
            if all(error for error, _ in self.results.values()):
                return Rejection("dec returns an error")
            raise Fault(
                f"rejection depends on fewer than {SECRET_BYTES} secret bytes: only on "
                f"{key_bytes.named(secret)} of sk"
            )
        constant = key.affecting(
            change, self.results[change], sorted(key.spare & key.constant), MAX_CONSTANT_BYTES
        )
        if len(constant) >= MAX_CONSTANT_BYTES and self._dec(change, key.scrambled(constant)):
            raise Fault(
                f"part of the rejection secret is the same in every key: {key_bytes.named(constant)} of sk"
            )
        kept = key.keeping(key.public | key.spare)
        lost = key.scrambled(key.random_spare, kept)
        composed = self._dec(change, kept) not in (self.results[change], self._dec(change, lost))
        summary = f"rejection depends on a secret from byte {secret[0]} of sk on"
        return Rejection(summary, key.scrambled(key.random_spare), composed or not key.other_sk)
