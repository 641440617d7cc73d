//! Parts of a whole, as labelled bars.

use maud::{Markup, html};

use super::percent;
use crate::report::units;

/// Each part with its share, from 0 to 1.
pub fn draw(caption: &str, parts: &[(String, f64)]) -> Markup {
    html! {
        figure {
            figcaption { (caption) }
            @for (part, share) in parts {
                div { (part) ": " (units::percent(*share)) }
                svg.s0 width="100%" height="12" aria-hidden="true" {
                    rect.band width="100%" height="12" {}
                    rect.label width=(percent(share.clamp(0.0, 1.0) * 100.0)) height="12" {}
                }
            }
        }
    }
}
