//! The bot's own Markdown as HTML, so that a page says exactly what the comment says.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// The only HTML that is let through.
const OUR_TAGS: [&str; 7] =
    ["details", "details open", "/details", "summary", "/summary", "sub", "/sub"];

const LEADING: [&str; 2] = ["Change", "Verdict"];

/// The Markdown is inert already. Even so, other HTML is escaped, and links and images are dropped.
pub fn to_html(markdown: &str) -> Markup {
    with_links_under(markdown, None)
}

/// The same, but it keeps the links whose addresses start with `prefix`.
pub fn with_links_under(markdown: &str, prefix: Option<&str>) -> Markup {
    let mut is_kept = false;
    let events = results_first(Parser::new_ext(markdown, Options::ENABLE_TABLES))
        .into_iter()
        .flat_map(|event| match event {
            Event::Html(raw) | Event::InlineHtml(raw) => {
                vec![Event::Html(only_our_tags(&raw).into())]
            }
            Event::Start(Tag::Link { ref dest_url, .. })
                if prefix.is_some_and(|prefix| dest_url.starts_with(prefix)) =>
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

/// Moves a table's change and verdict to its front, where a narrow screen shows them.
fn results_first<'a>(events: impl Iterator<Item = Event<'a>>) -> Vec<Event<'a>> {
    let (mut done, mut cells, mut order) = (Vec::new(), Vec::<Vec<Event<'a>>>::new(), Vec::new());
    for event in events {
        if event == Event::End(TagEnd::TableHead) {
            let rank = |cell: &Vec<Event<'_>>| {
                LEADING.iter().position(|title| cell.contains(&Event::Text((*title).into())))
            };
            order = (0..cells.len()).collect();
            order.sort_by_key(|at| rank(&cells[*at]).unwrap_or(LEADING.len()));
            if let [.., Event::Start(Tag::Table(alignments)), _] = &mut done[..] {
                *alignments = order.iter().map(|at| alignments[*at]).collect();
            }
        }
        match (&event, cells.last_mut()) {
            (Event::Start(Tag::TableCell), _) => cells.push(vec![event]),
            (Event::End(TagEnd::TableHead | TagEnd::TableRow), _) => {
                done.extend(
                    order.iter().filter_map(|at| cells.get(*at)).flatten().cloned().chain([event]),
                );
                cells.clear();
            }
            (_, Some(cell)) => cell.push(event),
            (_, None) => done.push(event),
        }
    }
    done
}

fn only_our_tags(raw: &str) -> String {
    let escaped = html! { (raw) }.into_string();
    OUR_TAGS
        .iter()
        .fold(escaped, |text, tag| text.replace(&format!("&lt;{tag}&gt;"), &format!("<{tag}>")))
}
