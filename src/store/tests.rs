//! The store against a map in memory.

use std::collections::VecDeque;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const NUMBERS: Table<u32> = Table::new("numbers");
const NEIGHBOUR: Table<u32> = Table::new("numbers2");

/// Short, so that keys collide and are prefixes of each other.
fn some_key(rng: &mut StdRng) -> String {
    let items = (0..rng.random_range(0..4)).map(|_| ['\t', 'a', 'b', 'é'][rng.random_range(0..4)]);
    items.collect()
}

#[tokio::test]
async fn reads_agree_with_a_map_through_writes_and_reopening() {
    let (dir, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(6));
    let (mut store, mut model) = (Store::open(dir.path()).unwrap(), BTreeMap::new());
    for step in 0..600 {
        let (key, mut batch) = (some_key(&mut rng), Batch::default());
        batch.put(&NEIGHBOUR, &key, &step).unwrap();
        if rng.random_bool(0.6) {
            batch.put(&NUMBERS, &key, &step).unwrap();
            model.insert(key, step);
        } else {
            batch.remove(&NUMBERS, &key);
            model.remove(&key);
        }
        store.apply(batch).await.unwrap();
        if step % 170 == 169 {
            drop(store);
            store = Store::open(dir.path()).unwrap();
        }

        let key = some_key(&mut rng);
        assert_eq!(store.get(&NUMBERS, &key).unwrap(), model.get(&key).copied());
        let mut expected: VecDeque<_> = model.clone().into_iter().collect();
        expected.retain(|(found, _)| found.starts_with(&key));
        let mut scan = store.scan(&NUMBERS, &key).map(Result::unwrap);
        for _ in 0..=expected.len() {
            match rng.random() {
                true => assert_eq!(scan.next(), expected.pop_front()),
                false => assert_eq!(scan.next_back(), expected.pop_back()),
            }
        }
    }
}

#[test]
fn snapshots_are_whole_while_writes_go_on() {
    let dir = tempfile::tempdir().unwrap();
    let db = Store::open(dir.path()).unwrap().db;
    let record = |n: u32, value: &[u8]| (format!("{:03}", n * 37 % 100), value.to_vec());
    let snapshot = || {
        let mut records = BTreeMap::new();
        db.snapshot(|(key, value)| Ok(_ = records.insert(key, value))).unwrap();
        records.into_iter().filter(|(_, value)| !value.is_empty()).collect::<Vec<_>>()
    };
    db.write([record(0, b"1")].into()).unwrap();
    std::thread::scope(|scope| {
        // One record hops from key to key, so any other count is a torn or a lost write.
        let hopping = scope.spawn(|| {
            for n in 0..2000 {
                db.write([record(n, b""), record(n + 1, b"1")].into()).unwrap();
            }
        });
        while !hopping.is_finished() {
            assert_eq!(snapshot().len(), 1);
        }
    });
    assert_eq!(snapshot(), [record(0, b"1")]);
}

#[tokio::test]
async fn of_many_commits_with_one_mark_exactly_one_lands() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    let commit = async |n: u32| {
        let mut batch = Batch::default();
        batch.put(&NUMBERS, &n.to_string(), &n).unwrap();
        let marks = [(n % 5).to_string()];
        store.commit_once(batch, &NEIGHBOUR, &marks, &n).await.unwrap()
    };
    let landed = futures::future::join_all((0..50).map(commit)).await;
    assert_eq!(landed.iter().filter(|landed| **landed).count(), 5);
    assert!(!commit(50).await);
    assert_eq!(store.scan(&NUMBERS, "").count(), 5);
}

#[tokio::test]
async fn a_large_value_reads_and_is_backed_up_as_it_was_written() {
    const LISTS: Table<Vec<u32>> = Table::new("lists");
    let dir = tempfile::tempdir().unwrap();
    let (store, large) = (Store::open(dir.path()).unwrap(), Vec::from_iter(0..100_000));
    store.put(&LISTS, "a", &large).await.unwrap();
    assert_eq!(store.get(&LISTS, "a").unwrap().as_ref(), Some(&large));
    let backup = std::io::read_to_string(store.snapshot().await.unwrap()).unwrap();
    assert!(backup.ends_with(",99998,99999]\n"));
    assert_eq!(store.values(&LISTS, "").unwrap(), [large]);
}

#[test]
fn a_finding_that_format_1_had_yet_to_post_is_still_posted() {
    let old = br#"{"home": {"repo": 1, "pull": null}, "subject": {"tell": 5}}"#;
    let (_, new) = format_1::upgrade(("outbox/1/0/7".to_owned(), old.to_vec())).unwrap();
    let item: items::OutboxItem = serde_json::from_slice(&new).unwrap();
    assert!(item.action == items::OutboxAction::PostFinding(crate::bot::ids::JobId(5)));
}
