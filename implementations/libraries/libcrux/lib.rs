//! libcrux's AVX2 ML-KEM behind the NIST interface. Its checks of keys are calls of their own.

#[path = "../random.rs"]
mod random;

macro_rules! export {
    ($set:ident, $pk:literal, $sk:literal, $ct:literal) => {
        mod $set {
            use crate::random;
            use libcrux_ml_kem::$set::avx2;

            #[export_name = concat!("libcrux_", stringify!($set), "_keypair")]
            extern "C" fn keypair(pk: &mut [u8; $pk], sk: &mut [u8; $sk]) -> i32 {
                let pair = avx2::generate_key_pair(random::bytes());
                *pk = *pair.pk();
                *sk = *pair.sk();
                0
            }

            #[export_name = concat!("libcrux_", stringify!($set), "_enc")]
            extern "C" fn enc(ct: &mut [u8; $ct], ss: &mut [u8; 32], pk: &[u8; $pk]) -> i32 {
                let (ciphertext, secret) = avx2::encapsulate(&pk.into(), random::bytes());
                *ct = ciphertext.into();
                *ss = secret;
                0
            }

            #[export_name = concat!("libcrux_", stringify!($set), "_dec")]
            extern "C" fn dec(ss: &mut [u8; 32], ct: &[u8; $ct], sk: &[u8; $sk]) -> i32 {
                *ss = avx2::decapsulate(&sk.into(), &ct.into());
                0
            }

            #[export_name = concat!("libcrux_", stringify!($set), "_enc_checked")]
            extern "C" fn enc_checked(ct: &mut [u8; $ct], ss: &mut [u8; 32], pk: &[u8; $pk]) -> i32 {
                if avx2::validate_public_key(&pk.into()) { enc(ct, ss, pk) } else { -1 }
            }

            #[export_name = concat!("libcrux_", stringify!($set), "_dec_checked")]
            extern "C" fn dec_checked(ss: &mut [u8; 32], ct: &[u8; $ct], sk: &[u8; $sk]) -> i32 {
                if avx2::validate_private_key_only(&sk.into()) { dec(ss, ct, sk) } else { -1 }
            }
        }
    };
}

export!(mlkem512, 800, 1632, 768);
export!(mlkem768, 1184, 2400, 1088);
export!(mlkem1024, 1568, 3168, 1568);
