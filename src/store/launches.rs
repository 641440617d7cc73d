//! The store as the EC2 rig's record of its instances.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::BoxFuture;

use super::Store;
use super::tables::LAUNCHES;
use crate::rig::ec2::{Launch, LaunchStore};

impl LaunchStore for Store {
    fn launches(&self) -> Result<BTreeMap<String, Launch>> {
        self.scan(&LAUNCHES, "").collect()
    }

    fn save_launch<'a>(&'a self, id: &'a str, launch: Option<Launch>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match launch {
                Some(launch) => self.put(&LAUNCHES, id, &launch).await,
                None => self.remove(&LAUNCHES, id).await,
            }
        })
    }
}
