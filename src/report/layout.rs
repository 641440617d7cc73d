//! Fitting a report into a size limit. Only whole items are left out, so it always stays valid.

/// Every section gets this many items before any section gets more.
const FIRST_HELPING: usize = 10;

/// A run of items, such as a table's rows, between a start and an end. With no items it is absent.
#[derive(Default)]
pub struct Section {
    start: String,
    /// Each ends in a newline.
    items: Vec<String>,
    end: String,
    /// With the items that were never drawn.
    total: usize,
    shown: usize,
}

impl Section {
    pub fn new(items: Vec<String>, total: usize) -> Section {
        Section { items, total, ..Section::default() }
    }

    pub fn lines(lines: impl IntoIterator<Item = String>) -> Section {
        let items: Vec<String> = lines.into_iter().map(|line| line + "\n").collect();
        let total = items.len();
        Section::new(items, total)
    }

    pub fn within(mut self, start: &str, end: &str) -> Section {
        self.start.insert_str(0, start);
        self.end.push_str(end);
        self
    }

    /// Ends the section with a paragraph.
    pub fn with_note(self, note: &str) -> Section {
        self.within("", &format!("\n{note}\n"))
    }

    fn left_out(&self, shown: usize) -> String {
        match self.total - shown {
            0 => String::new(),
            more => format!("\n…and {more} more. The run file has them all.\n"),
        }
    }

    /// Shows more items, up to `most`, for as long as `room` pays for them.
    fn grow(&mut self, most: usize, room: &mut usize) {
        for item in self.items.iter().take(most).skip(self.shown) {
            let frame = match self.shown {
                0 => "\n".len() + self.start.len() + self.end.len() + self.left_out(0).len(),
                _ => 0,
            };
            let Some(left) = room.checked_sub(frame + item.len()) else {
                return;
            };
            (*room, self.shown) = (left, self.shown + 1);
        }
    }
}

/// `lead`, then the sections in order. Where room is short, those of lower rank are served first.
pub fn fit(lead: String, mut sections: Vec<(u8, Section)>, max_bytes: usize) -> String {
    let Some(mut room) = max_bytes.checked_sub(lead.len()) else {
        return String::new();
    };
    let mut by_rank: Vec<_> = sections.iter_mut().collect();
    by_rank.sort_by_key(|(rank, _)| *rank);
    for most in [1, FIRST_HELPING, usize::MAX] {
        for (_, section) in &mut by_rank {
            section.grow(most, &mut room);
        }
    }
    let mut report = lead;
    for (_, section) in sections.iter().filter(|(_, section)| section.shown > 0) {
        report.extend(["\n", &section.start]);
        report.extend(section.items[..section.shown].iter().map(String::as_str));
        report.extend([section.left_out(section.shown).as_str(), &section.end]);
    }
    report
}
