//! graviola's ML-KEM-768 behind the NIST interface.

use graviola::key_agreement::mlkem768::{DecapKey, EncapKey, Message};

#[path = "../random.rs"]
mod random;

#[no_mangle]
extern "C" fn graviola_keypair(pk: &mut [u8; 1184], sk: &mut [u8; 2400]) -> i32 {
    let key = DecapKey::keygen_internal(&random::bytes());
    *pk = key.encapsulation_key().as_bytes();
    *sk = key.as_bytes();
    0
}

#[no_mangle]
extern "C" fn graviola_enc(ct: &mut [u8; 1088], ss: &mut [u8; 32], pk: &[u8; 1184]) -> i32 {
    let Ok(key) = EncapKey::from_bytes(pk) else { return -1 };
    let (secret, ciphertext) = key.encaps_internal(Message(random::bytes()));
    *ct = *ciphertext.as_ref();
    *ss = *secret.as_ref();
    0
}

#[no_mangle]
extern "C" fn graviola_dec(ss: &mut [u8; 32], ct: &[u8; 1088], sk: &[u8; 2400]) -> i32 {
    let Some(key) = &DecapKey::load(sk) else { return -1 };
    *ss = *key.decaps_internal(&(*ct).into()).as_ref();
    0
}
