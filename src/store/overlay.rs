//! Two sorted runs of records read as one, from either end. The newer wins; an empty value is a removal.

use std::cmp::Ordering;

use anyhow::Result;

use super::archive::Record;

pub struct Overlay<N, O> {
    newer: Ends<N>,
    older: Ends<O>,
}

pub fn overlay<N, O>(newer: N, older: O) -> Overlay<N, O> {
    Overlay { newer: Ends::of(newer), older: Ends::of(older) }
}

#[derive(Clone, Copy)]
enum End {
    Front,
    Back,
}

/// An iterator with a peek at both its ends.
struct Ends<I> {
    /// None once it has run out.
    middle: Option<I>,
    front: Option<Record>,
    back: Option<Record>,
}

impl<I> Ends<I> {
    fn of(records: I) -> Ends<I> {
        Ends { middle: Some(records), front: None, back: None }
    }
}

impl<I: DoubleEndedIterator<Item = Result<Record>>> Ends<I> {
    fn peek(&mut self, end: End) -> Result<&mut Option<Record>> {
        let (near, far, step): (_, _, fn(&mut I) -> _) = match end {
            End::Front => (&mut self.front, &mut self.back, I::next),
            End::Back => (&mut self.back, &mut self.front, I::next_back),
        };
        if near.is_none() {
            *near = self.middle.as_mut().and_then(step).transpose()?;
        }
        if near.is_none() {
            (self.middle, *near) = (None, far.take());
        }
        Ok(near)
    }
}

impl<N, O> Overlay<N, O>
where
    N: DoubleEndedIterator<Item = Result<Record>>,
    O: DoubleEndedIterator<Item = Result<Record>>,
{
    fn take_from(&mut self, end: End) -> Result<Option<Record>> {
        loop {
            let (newer, older) = (self.newer.peek(end)?, self.older.peek(end)?);
            let order = match (&*newer, &*older, end) {
                (None, ..) => Ordering::Greater,
                (_, None, _) => Ordering::Less,
                (Some((new, _)), Some((old, _)), End::Front) => new.cmp(old),
                (Some((new, _)), Some((old, _)), End::Back) => old.cmp(new),
            };
            let older = older.take_if(|_| order.is_ge());
            match newer.take_if(|_| order.is_le()).or(older) {
                Some((_, value)) if value.is_empty() => {}
                record => return Ok(record),
            }
        }
    }
}

impl<N, O> Iterator for Overlay<N, O>
where
    N: DoubleEndedIterator<Item = Result<Record>>,
    O: DoubleEndedIterator<Item = Result<Record>>,
{
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.take_from(End::Front).transpose()
    }
}

impl<N, O> DoubleEndedIterator for Overlay<N, O>
where
    N: DoubleEndedIterator<Item = Result<Record>>,
    O: DoubleEndedIterator<Item = Result<Record>>,
{
    fn next_back(&mut self) -> Option<Self::Item> {
        self.take_from(End::Back).transpose()
    }
}
