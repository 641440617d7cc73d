//! Values that nobody can guess.

/// 160 bits, in hex.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 20]>())
}
