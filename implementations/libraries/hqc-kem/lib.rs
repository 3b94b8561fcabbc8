//! The crate hqc-kem behind the NIST interface.

#[path = "../random.rs"]
mod random;

macro_rules! export {
    ($set:ident, $level:literal) => {
        mod $set {
            use crate::random;
            use hqc_kem::$set::*;

            type Pk = [u8; PUBLIC_KEY_SIZE];
            type Sk = [u8; SECRET_KEY_SIZE];
            type Ct = [u8; CIPHERTEXT_SIZE];
            type Ss = [u8; SHARED_SECRET_SIZE];

            #[export_name = concat!("hqc_kem_", $level, "_keypair")]
            extern "C" fn keypair(pk: &mut Pk, sk: &mut Sk) -> i32 {
                let (public, secret) = generate_key_deterministic(&random::bytes());
                pk.copy_from_slice(public.as_ref());
                sk.copy_from_slice(secret.as_ref());
                0
            }

            #[export_name = concat!("hqc_kem_", $level, "_enc")]
            extern "C" fn enc(ct: &mut Ct, ss: &mut Ss, pk: &Pk) -> i32 {
                let Ok(key) = EncapsulationKey::try_from(&pk[..]) else { return -1 };
                let (message, salt) = (random::bytes::<MESSAGE_SIZE>(), random::bytes());
                let Ok((ciphertext, secret)) = key.encapsulate_deterministic(&message, &salt) else { return -1 };
                ct.copy_from_slice(ciphertext.as_ref());
                ss.copy_from_slice(secret.as_ref());
                0
            }

            #[export_name = concat!("hqc_kem_", $level, "_dec")]
            extern "C" fn dec(ss: &mut Ss, ct: &Ct, sk: &Sk) -> i32 {
                let Ok(key) = DecapsulationKey::try_from(&sk[..]) else { return -1 };
                let Ok(ciphertext) = Ciphertext::try_from(&ct[..]) else { return -1 };
                ss.copy_from_slice(key.decapsulate(&ciphertext).as_ref());
                0
            }
        }
    };
}

export!(hqc128, "1");
export!(hqc192, "3");
export!(hqc256, "5");
