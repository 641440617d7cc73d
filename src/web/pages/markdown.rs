//! The bot's own Markdown as HTML, so that a page says exactly what the comment says.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// The only HTML that is let through.
const OUR_TAGS: [&str; 7] =
    ["details", "details open", "/details", "summary", "/summary", "sub", "/sub"];

/// The Markdown is inert already. Even so, other HTML is escaped, and links and images are dropped.
pub fn to_html(markdown: &str) -> Markup {
    with_links_under(markdown, None)
}

/// The same, but it keeps the links whose addresses start with `prefix`.
pub fn with_links_under(markdown: &str, prefix: Option<&str>) -> Markup {
    let mut is_kept = false;
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).flat_map(|event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => vec![Event::Html(only_our_tags(&raw).into())],
        Event::Start(Tag::Link { ref dest_url, .. })
            if prefix.is_some_and(|it| dest_url.starts_with(it)) =>
        {
            is_kept = true;
            vec![event]
        }
        Event::End(TagEnd::Link) if std::mem::take(&mut is_kept) => vec![event],
        Event::Start(Tag::Link { .. } | Tag::Image { .. })
        | Event::End(TagEnd::Link | TagEnd::Image) => vec![],
        Event::Start(Tag::Table(_)) => {
            vec![Event::Html(r#"<div class="scroll" tabindex="0">"#.into()), event]
        }
        Event::End(TagEnd::Table) => vec![event, Event::Html("</div>".into())],
        other => vec![other],
    });
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, events);
    html! { .report { (PreEscaped(page)) } }
}

fn only_our_tags(raw: &str) -> String {
    let escaped = html! { (raw) }.into_string();
    OUR_TAGS
        .iter()
        .fold(escaped, |text, tag| text.replace(&format!("&lt;{tag}&gt;"), &format!("<{tag}>")))
}
