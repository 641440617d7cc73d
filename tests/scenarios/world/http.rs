//! Calling the bot, with a token or as a browser.

use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use reqwest::{Client, Response, redirect};
use serde_json::Value;

use super::{PUBLIC_URL, World};

impl World {
    pub fn http(&self) -> Client {
        let client = Client::builder().no_proxy().tls_certs_only([]);
        client.redirect(redirect::Policy::none()).build().unwrap()
    }

    /// As the repository's admin.
    pub async fn get(&self, path: &str) -> Response {
        let request = self.http().get(self.url(path));
        request.bearer_auth(self.github.user_token("ada")).send().await.unwrap()
    }

    /// `line` is such as `POST /jobs`, and an empty `login` sends no token. Text comes as a string.
    pub async fn call(&self, login: &str, line: &str, body: Value) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request =
            self.http().request(method.parse().unwrap(), self.url(&format!("/api/v1{path}")));
        if !login.is_empty() {
            request = request.bearer_auth(self.github.user_token(login));
        }
        if method == "POST" {
            request = request.json(&body);
        }
        let answer = request.send().await.unwrap();
        let (status, text) = (answer.status().as_u16(), answer.text().await.unwrap());
        self.settle().await;
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// Goes to GitHub to sign in. Returns where it sends the browser back to, and the cookie so far.
    pub async fn begin_sign_in(&self, login: &str, next: &str) -> (String, String) {
        self.github.sign_in_as(login);
        let visit = async |url: &str| self.http().get(url).send().await.unwrap();
        let begun = visit(&self.url(&format!("/login?next={next}"))).await;
        let agreed = visit(begun.headers()[LOCATION].to_str().unwrap()).await;
        let callback = agreed.headers()[LOCATION].to_str().unwrap();
        (self.url(callback.strip_prefix(PUBLIC_URL).unwrap()), cookies_of(&begun))
    }

    /// The `Cookie` header of a browser in which `login` has signed in.
    pub async fn browser_cookie(&self, login: &str) -> String {
        let (callback, cookie) = self.begin_sign_in(login, "/").await;
        cookies_of(&self.http().get(callback).header(COOKIE, cookie).send().await.unwrap())
    }
}

/// The cookies that an answer sets, as a browser would send them back.
pub fn cookies_of(answer: &Response) -> String {
    let lines = answer.headers().get_all(SET_COOKIE).iter();
    let pairs = lines.map(|line| line.to_str().unwrap().split(';').next().unwrap());
    pairs.filter(|pair| !pair.ends_with('=')).collect::<Vec<_>>().join("; ")
}
