//! A webhook's `X-Hub-Signature-256`: HMAC-SHA256 of the raw body.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

#[derive(Clone)]
pub struct Secret(Hmac<Sha256>);

/// A signature that waits for its body.
pub struct Verifier {
    mac: Hmac<Sha256>,
    claimed: [u8; 32],
}

impl Secret {
    pub fn new(secret: &[u8]) -> Secret {
        Secret(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    /// None if the header is no signature at all.
    pub fn verifier(&self, header: &str) -> Option<Verifier> {
        let mut claimed = [0; 32];
        hex::decode_to_slice(header.strip_prefix("sha256=")?, &mut claimed).ok()?;
        Some(Verifier { mac: self.0.clone(), claimed })
    }
}

impl Verifier {
    /// Compares in constant time.
    pub fn holds(self, body: &[u8]) -> bool {
        self.mac.chain_update(body).verify_slice(&self.claimed).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_published_signature_holds_for_its_body_alone() {
        let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let secret = Secret::new(b"It's a Secret to Everybody");
        let holds = |body: &[u8]| secret.verifier(header).unwrap().holds(body);
        assert!(holds(b"Hello, World!"));
        assert!(!holds(b"Hello, World!\n"));
        assert!(secret.verifier("sha256=7571").is_none());
    }
}
