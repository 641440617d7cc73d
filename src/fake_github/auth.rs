//! Who is calling: the App by its JWT, or an installation by its token.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use super::model::{RepoId, State, UserId};
use super::refusal::{Answer, Refusal};
use super::{APP_ID, Hub};
use crate::github::manifest::{Level, Permissions};

/// Made once for the process, since that takes a while.
static KEY: LazyLock<KeyPair> =
    LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).expect("cannot make an RSA key"));

/// Writes a file that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> std::io::Result<()> {
    let mut options = File::options();
    options.create(true).write(true).truncate(true).mode(0o600);
    options.open(path)?.write_all(text.as_bytes())
}

pub fn private_key_pem() -> String {
    let der = KEY.as_der().expect("a fresh key can be encoded");
    pem::encode(&pem::Pem::new("PRIVATE KEY", der.as_ref()))
}

#[derive(Clone)]
pub struct Token {
    pub secret: String,
    pub installation: u64,
    pub permissions: Permissions,
    /// None is all of the installation's.
    pub repos: Option<Vec<u64>>,
    pub expires_at: Timestamp,
    pub revoked: bool,
}

impl Token {
    pub fn need(&self, permission: &str, level: Level) -> Answer<()> {
        let allowed = permission == "metadata" || self.permissions.allow(permission, level);
        let refusal = || Refusal::forbidden("Resource not accessible by integration");
        allowed.then_some(()).ok_or_else(refusal)
    }

    pub fn covers(&self, state: &State, repo: RepoId) -> bool {
        state.installation_on(state.repos[&repo].owner) == Some(self.installation)
            && self.repos.as_ref().is_none_or(|ids| ids.contains(&repo.0))
    }
}

impl State {
    pub fn token(&self, secret: &str) -> Answer<Token> {
        let live = |token: &&Token| !token.revoked && self.now() < token.expires_at;
        let token = self.tokens.get(secret).filter(live);
        match token.and_then(|t| Some((t, self.installations.get(&t.installation)?))) {
            None => Err(Refusal::unauthorized("Bad credentials")),
            Some((_, installation)) if installation.suspended_at.is_some() => Err(suspended()),
            Some((token, _)) => Ok(token.clone()),
        }
    }
}

pub fn suspended() -> Refusal {
    Refusal::forbidden("This installation has been suspended")
}

fn credentials(parts: &Parts) -> Answer<&str> {
    let header = parts.headers.get(AUTHORIZATION);
    let header = header.and_then(|value| value.to_str().ok()?.split_once(' '));
    let known = |scheme: &str| ["bearer", "token"].contains(&scheme.to_lowercase().as_str());
    let credentials = header.and_then(|(scheme, rest)| known(scheme).then_some(rest));
    credentials.ok_or_else(|| Refusal::unauthorized("Requires authentication"))
}

impl FromRequestParts<Arc<Hub>> for Token {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Answer<Self> {
        hub.state().token(credentials(parts)?)
    }
}

/// A person calling with a token of their own.
pub struct AsUser(pub UserId);

impl FromRequestParts<Arc<Hub>> for AsUser {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Answer<Self> {
        let user = hub.state().user_tokens.get(credentials(parts)?).copied();
        user.map(AsUser).ok_or_else(|| Refusal::unauthorized("Bad credentials"))
    }
}

/// Proof that the request carries the App's JWT.
pub struct AsApp;

impl FromRequestParts<Arc<Hub>> for AsApp {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Hub>) -> Answer<Self> {
        let claims = verified_claims(credentials(parts)?)
            .ok_or_else(|| Refusal::unauthorized("A JSON web token could not be decoded"))?;
        // Real time, whatever the stand-in's clock says, because clients sign with real time.
        let now = Timestamp::now().as_second();
        let (issued, expires) = (claims["iat"].as_i64(), claims["exp"].as_i64());
        let problem = if claims["iss"].to_string().trim_matches('"').parse() != Ok(APP_ID) {
            "'Issuer' claim ('iss') must name this App"
        } else if issued.is_none_or(|issued| issued > now) {
            "'Issued at' claim ('iat') must be an Integer representing a time in the past"
        } else if expires.is_none_or(|expires| expires <= now || expires > now + 600) {
            "'Expiration time' claim ('exp') must be within the next 10 minutes"
        } else {
            return Ok(AsApp);
        };
        Err(Refusal::unauthorized(problem))
    }
}

fn verified_claims(jwt: &str) -> Option<Value> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let json = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (signed, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key());
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    json(claims).filter(|_| json(header).is_some_and(|header| header["alg"] == "RS256"))
}
