//! The App's private key.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use secrecy::SecretString;
use serde_json::json;

use crate::text::decode;

pub struct Key(EncodingKey);

impl Key {
    pub fn read(file: &Path) -> Result<Key> {
        let name = file.display();
        let pem = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
        let key = EncodingKey::from_rsa_pem(decode(&pem).as_bytes());
        Ok(Key(key.with_context(|| format!("{name} is not an RSA private key"))?))
    }

    /// GitHub allows a life of 10 minutes, and its clock may be a minute off ours.
    pub fn jwt(&self, app_id: u64) -> Result<SecretString> {
        let now = Timestamp::now().as_second();
        let claims = json!({"iss": app_id, "iat": now - 60, "exp": now + 540});
        Ok(jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.0)?.into())
    }
}
