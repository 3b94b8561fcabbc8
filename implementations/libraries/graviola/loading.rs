
// graviola cannot load a secret key, so this is appended to its module. So as not to slow it, the ninth
// polynomial of the matrix shares the permutations that hash the public key, as in its encapsulation.
impl DecapKey {
    /// Loads a key in the format of FIPS 203, if it passes the hash check of section 7.3.
    pub fn load(sk: &[u8; 2400]) -> Option<Self> {
        let (dk_pke, rest) = sk.split_first_chunk()?;
        let (t_hat, rest) = rest.split_first_chunk::<1152>()?;
        let (rho, rest) = rest.split_first_chunk()?;
        let (stored, z) = rest.split_first_chunk()?;

        let (mut sponge, mut h_ek) = (sha3::Sha3_256Sponge::new(), [0; 32]);
        let shared = t_hat.as_chunks().0.first_chunk()?;
        let ninth = sample_ntt::NinthPoly::squeeze_alongside(rho, &mut sponge, shared);
        sponge.absorb(&t_hat[size_of_val(shared)..]);
        sponge.absorb(rho);
        sponge.finish_into(&mut h_ek);
        if h_ek != *stored {
            return None;
        }
        Some(Self {
            ek_pke: EncapKey { t_hat: *t_hat, rho: *rho },
            transpose_a_hat: Coeffs::sample_poly_transposed(rho, Some(ninth)),
            dk_pke: *dk_pke,
            h_ek,
            z: *z.first_chunk()?,
        })
    }
}
