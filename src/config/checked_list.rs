//! A list whose entries are checked while they are read, so that a mistake gets its entry's line.

use std::fmt;

use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

const MAX_ENTRIES: usize = 1000;

type Check<'a, T> = &'a mut dyn FnMut(&T) -> Result<(), String>;

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    mut check: impl FnMut(&T) -> Result<(), String>,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_seq(List(&mut check))
}

struct List<'a, T>(Check<'a, T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<'_, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element_seed(Entry(&mut *self.0))? {
            if list.len() == MAX_ENTRIES {
                let message = format!("the list is longer than the limit of {MAX_ENTRIES} entries");
                return Err(Error::custom(message));
            }
            list.push(entry);
        }
        Ok(list)
    }
}

/// Read as a newtype, because the TOML reader gives a position to errors from inside one.
struct Entry<'a, T>(Check<'a, T>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for Entry<'_, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        from.deserialize_newtype_struct("Entry", self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entry<'_, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entry")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        let entry = T::deserialize(from)?;
        (self.0)(&entry).map_err(Error::custom)?;
        Ok(entry)
    }
}
