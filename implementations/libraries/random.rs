//! kembench's generator, for the libraries in Rust. A reference to a byte array is a C pointer of any
//! alignment, so in their exports only this call is unsafe.

extern "C" {
    fn randombytes(out: *mut u8, len: u64);
}

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    unsafe { randombytes(bytes.as_mut_ptr(), N as u64) };
    bytes
}
