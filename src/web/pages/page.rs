//! What every page has around it, and small pieces that many share.

use std::sync::LazyLock;

use jiff::Timestamp;
use maud::{Markup, html};
use regex::Regex;

use super::links;
use crate::report::html::document;
pub use crate::report::html::name;
use crate::text::plain;

/// Keeps a page that is marked live up to date.
pub const SCRIPT: &str = include_str!("live.js");
pub const SCRIPT_PATH: &str = "/live.js";

pub struct Page {
    pub title: String,
    pub body: Markup,
    /// Whether what it shows is still changing.
    pub live: bool,
}

/// Who is looking, and at which address.
pub struct Viewer<'a> {
    pub login: Option<&'a str>,
    pub can_sign_in: bool,
    pub path: &'a str,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Page {
        Page { title: title.into(), body, live: false }
    }

    pub fn error(title: &str, message: &str) -> Page {
        Page::new(
            title,
            html! { h1 { (title) } p { (plain(message)) } p { a href="/" { "To the queue and the repositories" } } },
        )
    }

    /// As the server sends it.
    pub fn served(&self, viewer: &Viewer<'_>) -> String {
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header {
                a.brand href="/" { "benchbot" }
                @if let Some(login) = viewer.login {
                    form method="post" action="/logout" { (login) " " button { "Sign out" } }
                } @else if viewer.can_sign_in {
                    a href=(links::sign_in(viewer.path)) { "Sign in with GitHub" }
                }
            }
            @if self.live {
                p.notice #offline role="status" hidden { "The server does not answer, so this page may be out of date." }
                script src=(SCRIPT_PATH) defer {}
            }
            main #main data-live[self.live] { (self.body) }
        };
        document(&self.title, body)
    }
}

/// A benchmark's or a function's name, without the host and folders of a Go package's path.
pub fn short_name(untrusted: &str) -> String {
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[a-z0-9-]+(?:\.[a-z0-9-]+)+/(?:[\w-]+/)*?([\w-]+(?:/v\d+)?\.[A-Za-z(])")
            .expect("a valid pattern")
    });
    name(&FOLDERS.replace(untrusted, "$1"))
}

pub fn when(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (minute(time)) } }
}

pub fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn day(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (date(time)) } }
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

/// A table that scrolls sideways on a narrow screen, also by keyboard.
pub fn table(label: &str, titles: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for title in titles { th scope="col" { (title) } } } }
                tbody { (rows) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn only_a_go_packages_path_is_shortened() {
        assert_eq!(
            short_name("example.org/a/shop/v3.Sum/size=1.5/x.y"),
            "shop/v3.Sum/size=1.5/x.y"
        );
        assert_eq!(short_name("example.org/a/shop.(*Cart).Total"), "shop.(*Cart).Total");
        for name in ["parse/large.json", "big.json/size/1.5", "test_a.py/b.c", "shop::total"] {
            assert_eq!(short_name(name), name);
        }
    }
}
