//! libcrux's AVX2 ML-KEM behind the NIST interface. A reference to a byte array is a C pointer
//! of any alignment, so only the call for randomness is unsafe.

extern "C" {
    fn randombytes(out: *mut u8, len: u64);
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    unsafe { randombytes(bytes.as_mut_ptr(), N as u64) };
    bytes
}

macro_rules! export {
    ($set:ident, $pk:literal, $sk:literal, $ct:literal) => {
        mod $set {
            use libcrux_ml_kem::$set::avx2;

            #[export_name = concat!("libcrux_", stringify!($set), "_keypair")]
            extern "C" fn keypair(pk: &mut [u8; $pk], sk: &mut [u8; $sk]) -> i32 {
                let pair = avx2::generate_key_pair(super::random());
                *pk = *pair.pk();
                *sk = *pair.sk();
                0
            }

            #[export_name = concat!("libcrux_", stringify!($set), "_enc")]
            extern "C" fn enc(ct: &mut [u8; $ct], ss: &mut [u8; 32], pk: &[u8; $pk]) -> i32 {
                let (ciphertext, secret) = avx2::encapsulate(&pk.into(), super::random());
                *ct = ciphertext.into();
                *ss = secret;
                0
            }

            #[export_name = concat!("libcrux_", stringify!($set), "_dec")]
            extern "C" fn dec(ss: &mut [u8; 32], ct: &[u8; $ct], sk: &[u8; $sk]) -> i32 {
                *ss = avx2::decapsulate(&sk.into(), &ct.into());
                0
            }
        }
    };
}

export!(mlkem512, 800, 1632, 768);
export!(mlkem768, 1184, 2400, 1088);
export!(mlkem1024, 1568, 3168, 1568);
