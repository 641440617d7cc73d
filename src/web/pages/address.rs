//! A page's address, which holds all its settings. One that cannot be followed gets a notice.

use std::ops::Range;
use std::sync::Mutex;

use maud::{Markup, html};

use super::links::with_query;
use super::page::name;
use crate::sync::lock;

/// A list, since a form repeats a key for each box that is ticked.
pub type Fields = Vec<(String, String)>;

/// Each value that a key can have, and its title. The first is the default, and is not written.
pub type Options = &'static [(&'static str, &'static str)];

pub struct Address {
    pub path: String,
    fields: Fields,
    notices: Mutex<Vec<String>>,
}

/// `options` has each value with its title.
pub fn select<'a>(
    label: &str,
    key: &str,
    current: &str,
    options: impl Iterator<Item = (&'a str, &'a str)>,
) -> Markup {
    html! {
        label { (label) select name=(key) {
            @for (value, title) in options { option value=(value) selected[value == current] { (name(title)) } }
        } }
    }
}

impl Address {
    pub fn new(path: String, fields: Fields) -> Address {
        Address { path, fields, notices: Mutex::default() }
    }

    /// The same settings on another page.
    pub fn moved(&self, path: String) -> Address {
        Address::new(path, self.fields.clone())
    }

    pub fn all<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |(key, _)| key == wanted).map(|(_, value)| value.trim())
    }

    /// Empty if it is not there.
    pub fn get(&self, wanted: &str) -> &str {
        self.fields.iter().find(|(key, _)| key == wanted).map_or("", |(_, value)| value.trim())
    }

    pub fn number(&self, key: &str) -> Option<usize> {
        let text = Some(self.get(key)).filter(|text| !text.is_empty())?;
        let refuse = |_: &_| {
            self.notice(format!(
                "{key}={} is ignored, because it is not a whole number.",
                name(text)
            ))
        };
        text.parse().inspect_err(refuse).ok()
    }

    pub fn choice(&self, key: &str, options: Options) -> &'static str {
        let text = self.get(key);
        let found =
            options.iter().find(|(value, _)| text.is_empty() || value.eq_ignore_ascii_case(text));
        if found.is_none() {
            let known = Vec::from_iter(options.iter().map(|option| option.0)).join(", ");
            self.notice(format!(
                "{key}={} is ignored, because it is not one of {known}.",
                name(text)
            ));
        }
        found.unwrap_or(&options[0]).0
    }

    pub fn notice(&self, text: String) {
        let mut notices = lock(&self.notices);
        if !notices.contains(&text) {
            notices.push(text);
        }
    }

    /// To be drawn once all settings have been read.
    pub fn notices(&self) -> Markup {
        html! { @for text in self.notice_texts() { p.notice { (text) } } }
    }

    pub fn notice_texts(&self) -> Vec<String> {
        lock(&self.notices).clone()
    }

    /// This address with other values for some keys. An empty one is left out, and so is `page`.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let is_kept =
            |key: &str| key != "page" && changes.iter().all(|(changed, _)| *changed != key);
        let fields = self.fields.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        with_query(
            &self.path,
            fields.filter(|(key, _)| is_kept(key)).chain(changes.iter().copied()),
        )
    }

    /// Carries settings through a form that has no field for them.
    pub fn hidden(&self, keys: &[&str]) -> Markup {
        html! {
            @for (key, value) in self.fields.iter().filter(|(key, _)| keys.contains(&key.as_str())) {
                input type="hidden" name=(key) value=(value);
            }
        }
    }

    pub fn select(&self, label: &str, key: &str, options: Options) -> Markup {
        select(label, key, self.choice(key, options), options.iter().copied())
    }

    /// Which of `count` things the page number under `key` shows, and links to the pages beside it.
    /// They lead to the element whose id is `anchor`.
    pub fn page(
        &self,
        key: &str,
        anchor: &str,
        count: usize,
        size: usize,
    ) -> (Range<usize>, Markup) {
        self.paged(key, anchor, count, size, |page, title| {
            html! { a href={ (self.with(&[(key, &page.to_string())])) "#" (anchor) } { (title) } }
        })
    }

    /// The same inside a form, whose fields a link would leave behind.
    pub fn page_of_form(&self, anchor: &str, count: usize, size: usize) -> (Range<usize>, Markup) {
        self.paged("page", anchor, count, size, |page, title| {
            html! { button name="page" value=(page) formaction={ "#" (anchor) } { (title) } }
        })
    }

    fn paged(
        &self,
        key: &str,
        anchor: &str,
        count: usize,
        size: usize,
        way_to: impl Fn(usize, String) -> Markup,
    ) -> (Range<usize>, Markup) {
        let pages = count.div_ceil(size).max(1);
        let page = self.number(key).unwrap_or(1).clamp(1, pages);
        let ways = html! {
            @if pages > 1 {
                nav.pages aria-label={ "Pages of " (anchor) } {
                    span.quiet { "Page " (page) }
                    @if page > 1 { (way_to(page - 1, format!("Previous {anchor}"))) }
                    @if page < pages { (way_to(page + 1, format!("More {anchor}"))) }
                }
            }
        };
        ((page - 1) * size..count.min(page * size), ways)
    }
}
