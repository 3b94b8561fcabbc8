"""Public-key encryption over a KEM gives what a second implementation gives, and refuses changes."""

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from kembench_harness.check.subject import Checked
from kembench_harness.worker import Fault, Worker

# In the order of their numbers in encryption.c.
CIPHERS: dict[str, type[AESGCM] | type[ChaCha20Poly1305]] = {
    "aes256gcm": AESGCM,
    "chacha20poly1305": ChaCha20Poly1305,
}
LENGTHS = (0, 1, 65536, 32)
NONCE, TAG_BYTES = bytes(12), 16


def check(subject: Checked, worker: Worker) -> str:
    ct = subject.description.sizes["ct"]
    if worker.call("hybrid-keypair")[0] != 0:
        raise Fault("keypair returned an error")
    for index, (name, cipher) in enumerate(CIPHERS.items()):
        which, sealed = bytes([index]), b""
        for length in LENGTHS:
            message = bytes(i % 251 for i in range(length))
            status, sealed = worker.call("hybrid-encrypt", which + message)
            key = worker.call("hybrid-decaps", sealed[:ct])[1]
            if status != 0 or sealed[ct:] != cipher(key).encrypt(NONCE, message, None):
                raise Fault(f"{name} seals {length} bytes wrongly")
            if worker.call("hybrid-decrypt", which + sealed) != (0, message):
                raise Fault(f"{name} does not give back a message of {length} bytes")

        # A KEM that does not claim IND-CCA may give the same secret for a changed ciphertext.
        places = [ct, len(sealed) - 1, 0] if subject.implementation.claims_cca else [ct, len(sealed) - 1]
        changed = [sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :] for at in places]
        for bad in (*changed, sealed[: ct + TAG_BYTES - 1]):
            status, output = worker.call("hybrid-decrypt", which + bad)
            if status == 0 or any(output):
                raise Fault(f"{name} does not refuse a changed or short ciphertext")
    return f"{' and '.join(CIPHERS)} match a second implementation, and refuse changed ciphertexts"
