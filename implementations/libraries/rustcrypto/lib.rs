//! RustCrypto's ML-KEM behind the NIST interface, whose form of secret keys the crate deprecates.
#![allow(deprecated)]

#[path = "../random.rs"]
mod random;

macro_rules! export {
    ($set:ident, $pk:literal, $sk:literal, $ct:literal) => {
        mod $set {
            use crate::random;
            use ml_kem::$set::{DecapsulationKey, EncapsulationKey};
            use ml_kem::{Decapsulate, ExpandedKeyEncoding, KeyExport};

            #[export_name = concat!("rustcrypto_", stringify!($set), "_keypair")]
            extern "C" fn keypair(pk: &mut [u8; $pk], sk: &mut [u8; $sk]) -> i32 {
                let key = DecapsulationKey::from_seed(random::bytes().into());
                *pk = key.encapsulation_key().to_bytes().into();
                *sk = key.to_expanded_bytes().into();
                0
            }

            #[export_name = concat!("rustcrypto_", stringify!($set), "_enc")]
            extern "C" fn enc(ct: &mut [u8; $ct], ss: &mut [u8; 32], pk: &[u8; $pk]) -> i32 {
                let Ok(key) = EncapsulationKey::new(pk.into()) else { return -1 };
                let (ciphertext, secret) = key.encapsulate_deterministic(&random::bytes().into());
                *ct = ciphertext.into();
                *ss = secret.into();
                0
            }

            #[export_name = concat!("rustcrypto_", stringify!($set), "_dec")]
            extern "C" fn dec(ss: &mut [u8; 32], ct: &[u8; $ct], sk: &[u8; $sk]) -> i32 {
                let Ok(key) = DecapsulationKey::from_expanded(sk.into()) else { return -1 };
                *ss = key.decapsulate(ct.into()).into();
                0
            }
        }
    };
}

export!(ml_kem_512, 800, 1632, 768);
export!(ml_kem_768, 1184, 2400, 1088);
export!(ml_kem_1024, 1568, 3168, 1568);
